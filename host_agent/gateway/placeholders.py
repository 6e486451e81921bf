"""`placeholders.json`: the placeholder of each secret that a sandbox has been given."""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter

from host_agent.api.placeholders import (
    GetSecretValues,
    Placeholders,
    ReservePlaceholders,
    SecretValues,
    make_placeholder,
)
from host_agent.api.settings import Secret
from host_agent.control.server import Caller, ControlServer
from host_agent.store.layout import Layout
from host_agent.util.errors import HostError
from host_agent.util.files import write_atomically

_FORMAT = 1


def placeholders_for(file: Path, secrets: Iterable[Secret]) -> dict[str, str]:
    """A name keeps its placeholder, so that running processes outlast a rotation."""
    return _reserve(file, {secret.name: make_placeholder(secret.value) for secret in secrets})


def _reserve(file: Path, offered: Mapping[str, str], *, overwrite: bool = False) -> dict[str, str]:
    stored = _load(file)
    merged = {**stored, **offered} if overwrite else {**offered, **stored}
    write_atomically(file, json.dumps({"format": _FORMAT, "placeholders": merged}, sort_keys=True))
    return merged


def _load(file: Path) -> dict[str, str]:
    """A damaged file counts as empty: placeholders are random, so new ones serve as well."""
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > _FORMAT:
            raise HostError(f"{file} was written by a newer sandcastle. Upgrade to read it.")
        stored: dict[str, str] = content["placeholders"]
        if all(isinstance(each, str) and each for each in stored.values()):
            return stored
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    logging.warning("%s is damaged, so its placeholders are made again.", file)
    return {}


def serve(control: ControlServer, layout: Layout) -> None:
    """The calls with which the laptop keeps secrets out of what it sends."""

    async def reserve(call: ReservePlaceholders, caller: Caller) -> Placeholders:
        merged = _reserve(layout.placeholders, call.placeholders, overwrite=call.overwrite)
        return Placeholders(placeholders=merged)

    async def values(call: GetSecretValues, caller: Caller) -> SecretValues:
        stored = layout.secrets.read_bytes() if layout.secrets.exists() else b"[]"
        secrets = TypeAdapter(list[Secret]).validate_json(stored)
        return SecretValues(values={secret.name: secret.value for secret in secrets})

    control.handle(ReservePlaceholders, reserve)
    control.handle(GetSecretValues, values)
