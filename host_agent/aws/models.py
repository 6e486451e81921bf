"""Reads botocore's descriptions of AWS's services, without importing botocore."""

import functools
import gzip
import importlib.util
import json
import re
import threading
from pathlib import Path
from typing import IO, Any

from host_agent.policy.aws.services import Service, read_service

_HEAD = 4096
# Parallel first requests would each parse the same model, and EC2's is several megabytes.
_LOADING = threading.Lock()


def _open(folder: Path, name: str) -> IO[str]:
    plain = folder / f"{name}.json"
    if plain.exists():
        return plain.open(encoding="utf-8")
    return gzip.open(folder / f"{name}.json.gz", "rt", encoding="utf-8")


def _load(folder: Path, name: str) -> Any:
    with _open(folder, name) as file:
        return json.load(file)


def _signing_name(folder: Path) -> str:
    """From the head of the model where it can: parsing all the models takes many seconds."""
    with _open(folder, "service-2") as file:
        head = re.search(r'"metadata" *: *(\{.*?"serviceId".*?\n *\})', file.read(_HEAD), re.S)
    try:
        metadata = json.JSONDecoder().raw_decode(head[1] if head else "")[0]
    except ValueError:
        metadata = _load(folder, "service-2")["metadata"]
    return str(metadata.get("signingName") or metadata["endpointPrefix"])


@functools.cache
def catalogue() -> dict[Path, str]:
    """The folder of each service's newest model, and the name that its requests are signed for."""
    package = importlib.util.find_spec("botocore")
    assert package and package.origin
    models = sorted(Path(package.origin).parent.glob("data/*/*/service-2.json*"))
    newest = {model.parent.parent: model.parent for model in models}
    return {folder: _signing_name(folder) for folder in newest.values()}


@functools.cache
def _service(folder: Path) -> Service:
    model, endpoints = _load(folder, "service-2"), _load(folder, "endpoint-rule-set-1")
    return read_service(folder.parent.name, catalogue()[folder], model, endpoints)


def services_signed_as(name: str) -> list[Service]:
    with _LOADING:
        return [_service(folder) for folder, signing_name in catalogue().items() if signing_name == name]


def services_called(name: str) -> list[Service]:
    """By either of the names that users know, in any case."""
    return [
        _service(folder)
        for folder, signing_name in catalogue().items()
        if name.lower() in (signing_name.lower(), folder.parent.name)
    ]
