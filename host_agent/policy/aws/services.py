"""What the gateway needs of one of botocore's service models."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from host_agent.policy.aws import effects, endpoints, masking
from host_agent.policy.aws.routes import Route, read_route

# An SDK picks the first for a large file, or for many, where the user thinks of the second.
_S3_FORMS = {
    "CreateMultipartUpload": "PutObject",
    "UploadPart": "PutObject",
    "CompleteMultipartUpload": "PutObject",
    "AbortMultipartUpload": "PutObject",
    "UploadPartCopy": "CopyObject",
    "DeleteObjects": "DeleteObject",
}


@dataclass(frozen=True)
class Operation:
    model: str
    """The service, as boto3 calls it."""
    service: str
    """The name that requests are signed for, which is nearly always IAM's too."""
    name: str
    effect: effects.Effect
    spellings: frozenset[str]
    """Each `service:operation` by which the user can list it, in lower case."""
    route: Route | None = None
    obstacle: str | None = None
    """The reason why the gateway never signs this operation, if there is one."""
    uploads_data: bool = False
    """Its body is an object or a payload, and holds no parameters."""
    may_return_masked: bool = True
    """Its reply may have a field that `masking` lists."""

    def __str__(self) -> str:
        return f"{self.service}:{self.name}"


@dataclass(frozen=True)
class Service:
    model: str
    """The service's name in boto3."""
    signing_name: str
    protocols: frozenset[str]
    target_prefix: str | None
    endpoints: re.Pattern[str]
    operations: Mapping[str, Operation]

    @property
    def is_rest(self) -> bool:
        return self.protocols <= {"rest-json", "rest-xml"}

    def operation(self, name: str) -> Operation:
        spellings = _spellings(self.model, self.signing_name, [name])
        unknown = Operation(self.model, self.signing_name, name, effects.effect_of_unknown(name), spellings)
        return self.operations.get(name, unknown)


def read_service(name: str, signing_name: str, model: Any, endpoint_rules: Any) -> Service:
    metadata, shapes, described = model["metadata"], model["shapes"], model["operations"]
    protocols = frozenset(metadata.get("protocols") or [metadata["protocol"]])
    inputs: Any = {
        key: shapes[each["input"]["shape"]] if "input" in each else {} for key, each in described.items()
    }
    routes = {
        key: read_route(each["http"], inputs[key], shapes, is_s3=name == "s3")
        for key, each in described.items()
        if metadata["protocol"].startswith("rest")
    }
    sharing: dict[object, list[str]] = {}
    for key, route in routes.items():
        sharing.setdefault(route.identity, []).append(key)

    def read_operation(key: str, each: Any) -> Operation:
        members = list(_members(shapes, each["output"]["shape"], "", set())) if "output" in each else []
        text_fields = (field for field, shape in members if _is_free_text(shape))
        names = sharing[routes[key].identity] if routes else [key]
        names = [*names, _S3_FORMS[key]] if name == "s3" and key in _S3_FORMS else names
        payload = inputs[key].get("payload")
        return Operation(
            name,
            signing_name,
            key,
            effects.effect_of(name, key, text_fields),
            _spellings(name, signing_name, names),
            routes.get(key),
            _obstacle(each, metadata, inputs[key], shapes),
            uploads_data=bool(payload) and shapes[inputs[key]["members"][payload]["shape"]]["type"] == "blob",
            may_return_masked=masking.masks_any(name, {field.lower() for field, _ in members}),
        )

    prefixes = {each["endpoint"]["hostPrefix"] for each in described.values() if "endpoint" in each}
    return Service(
        name,
        signing_name,
        protocols,
        metadata.get("targetPrefix"),
        endpoints.S3 if name == "s3" else endpoints.endpoint_pattern(name, endpoint_rules, prefixes),
        {key: read_operation(key, each) for key, each in described.items()},
    )


def _spellings(model: str, signing_name: str, names: list[str]) -> frozenset[str]:
    return frozenset(f"{service}:{name}".lower() for service in (model, signing_name) for name in names)


def _is_free_text(shape: Any) -> bool:
    return shape["type"] in ("string", "blob") and "enum" not in shape


def _members(shapes: Any, shape_name: str, field: str, seen: set[str]) -> Iterator[tuple[str, Any]]:
    """The name and shape of each field in a shape, at any depth."""
    shape = shapes[shape_name]
    yield field, shape
    if shape_name not in seen:
        seen.add(shape_name)
        items = [(field, shape[key]) for key in ("member", "value") if key in shape]
        for name, member in [*shape.get("members", {}).items(), *items]:
            yield from _members(shapes, member["shape"], name, seen)


def _obstacle(operation: Any, metadata: Any, request: Any, shapes: Any) -> str | None:
    if any(shapes[member["shape"]].get("eventstream") for member in request.get("members", {}).values()):
        return "sends a stream of signed events, which cannot be signed again"
    # Such a call acts for whoever's token it carries.
    if operation.get("authtype", metadata.get("signatureVersion")) in ("none", "bearer"):
        return "does not use a profile's signature. Send it unsigned, to a domain on the allowlist"
    return None
