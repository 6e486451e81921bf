"""Masks the values in a reply where users keep secrets, such as a function's variables. Their names stay."""

import base64
import functools
import json
import re
from collections.abc import Container
from fnmatch import fnmatchcase
from typing import Any
from xml.parsers import expat

MASK = "sandcastle-masked-value"

_CONTAINER_FIELDS = "environment.value env.value command entrypoint args dockerlabels driveropts " + " ".join(
    f"options.*{word}*" for word in ("auth", "dsn", "header", "key", "pass", "secret", "token", "uri", "url")
)
# By model. Everything below such a run of names is masked, in the reply to any of the service's operations.
_FIELDS = {
    "apigateway": "variables stagevariableoverrides",
    "apigatewayv2": "stagevariables",
    "autoscaling": "userdata",
    "batch": f"{_CONTAINER_FIELDS} parameters annotations",
    "cloudformation": "parametervalue resolvedvalue outputvalue exports.value resourceproperties "
    "stackresourcedetail.metadata physicalresourceid resourcestatusreason",
    "cloudfront": "headervalue",
    "codebuild": "environmentvariables.value exportedenvironmentvariables.value buildspec webhook.secret "
    "webhook.payloadurl location",
    "ec2": "userdata",
    "ecs": f"{_CONTAINER_FIELDS} hookdetails",
    "eks": "configurationvalues update.params.value activationcode",
    # A rule often checks the secret header that CloudFront adds.
    "elbv2": "clientsecret httpheaderconfig.values querystringconfig.values.value",
    "events": "targets.input inputtemplate headerparameters querystringparameters pathparametervalues "
    "graphqloperation sql sqls",
    "iam": "base32stringseed qrcodepng",
    # A location is a signed link to the code.
    "lambda": "environment.variables code.location content.location imageconfig.command "
    "imageconfig.entrypoint",
    "logs": "otlpdestination.headers",
    "rds": "masteruserpassword",
    "redshift": "masteruserpassword",
    "scheduler": "target.input",
    "sns": "endpoint attributes",
    "stepfunctions": "definition",
}
_PATTERNS = {model: [each.split(".") for each in fields.split()] for model, fields in _FIELDS.items()}
_APPSYNC_KEY = re.compile(r"\bda2-[a-z0-9]{26}")  # which is also the end of its ARN
_WEB_URL = re.compile(r"^https?://", re.IGNORECASE)
# By model and field. These are mostly harmless, so only a value that matches is masked.
_ONLY_IF = {
    ("cloudformation", "physicalresourceid"): re.compile(rf"{_APPSYNC_KEY.pattern}|Signature="),
    # Lambda's error quotes the variables when they are too large.
    ("cloudformation", "resourcestatusreason"): re.compile(r"String measured"),
    ("codebuild", "location"): re.compile(r"^https?://[^/]*@"),
    ("sns", "attributes"): _WEB_URL,
    ("sns", "endpoint"): _WEB_URL,
}
_LIST_WRAPPERS = ("member", "item")
# Scripts look these up in variables and outputs, and none can be a secret.
_IDENTIFIER = re.compile(
    r"|true|false|[a-z]{2}(?:-gov)?-[a-z]+-\d[a-z]?"
    r"|arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:(?:\d{12}|aws)?:[\w/:.*$+=@-]+"
    r"|(?:ami|eni|fs|i|igw|lt|nat|rtb|sg|snap|subnet|vol|vpc|vpce)-(?:[0-9a-f]{8}|[0-9a-f]{17})",
    re.ASCII,
)
_MASK_IN_BASE64 = base64.b64encode(MASK.encode()).decode()
# An SDK may encode user data again. Inside base64, text starts at one of three offsets.
_MASK_FORMS = [
    MASK,
    *(
        base64.b64encode(bytes(offset) + text.encode()).decode()[4:-4]
        for text in (MASK, _MASK_IN_BASE64)
        for offset in range(3)
    ),
]


def masks_any(model: str, field_names: Container[str]) -> bool:
    """Whether a reply with fields of these lower-case names, at any depth, may have one to mask."""
    patterns = _PATTERNS.get(model, [])
    return any(all("*" in name or name in field_names for name in pattern) for pattern in patterns)


@functools.lru_cache(maxsize=4096)  # a reply repeats a few paths, and is masked on the event loop
def _is_masked_in_reply(model: str, path: tuple[str, ...]) -> bool:
    return is_masked_field(model, path)


def is_masked_field(model: str, path: tuple[str, ...]) -> bool:
    """`path` has the lower-case names that lead to a value."""
    return any(
        all(map(fnmatchcase, path[start:], pattern))
        for pattern in _PATTERNS.get(model, [])
        for start in range(len(path) - len(pattern) + 1)
    )


def holds_mask(value: str) -> bool:
    unwrapped = value.replace("\n", "")
    return any(form in unwrapped for form in _MASK_FORMS)


def masked_reply(model: str, body: bytes) -> bytes | None:
    """None if the body cannot be parsed. Its first byte gives the format, which a client can choose."""
    if not body.strip():
        return body
    try:
        if not body.lstrip().startswith(b"<"):
            return json.dumps(_masked_json(model, json.loads(body), ())).encode()
        return _masked_xml(model, body.lstrip())
    except (ValueError, RecursionError, expat.ExpatError):
        return None


def _masked_json(model: str, node: Any, path: tuple[str, ...]) -> Any:
    if isinstance(node, dict):
        return {key: _masked_json(model, value, (*path, key.lower())) for key, value in node.items()}
    if isinstance(node, list):
        return [_masked_json(model, item, path) for item in node]
    is_masked = isinstance(node, str) and _is_masked_in_reply(model, path)
    return _masked_value(model, node, path) if is_masked else node


def _masked_xml(model: str, body: bytes) -> bytes:
    """Replaces text in place. Building a tree would hold up the gateway for seconds."""
    parser = expat.ParserCreate()
    paths: list[tuple[str, ...]] = [()]
    text: list[str] = []
    masked = bytearray()
    copied_to = last_tag = 0

    def end_text() -> None:
        nonlocal copied_to, last_tag
        if text and _is_masked_in_reply(model, paths[-1]):
            value = "".join(text)
            if (shown := _masked_value(model, value, paths[-1])) != value:
                masked.extend(body[copied_to : body.index(b">", last_tag) + 1] + shown.encode())
                copied_to = parser.CurrentByteIndex
        text.clear()
        last_tag = parser.CurrentByteIndex

    def open_tag(tag: str, attributes: object) -> None:
        end_text()
        name = tag.rpartition(":")[2].lower()
        paths.append(paths[-1] if name in _LIST_WRAPPERS else (*paths[-1], name))

    def close_tag(tag: str) -> None:
        end_text()
        paths.pop()

    parser.StartElementHandler, parser.EndElementHandler = open_tag, close_tag
    parser.CharacterDataHandler = text.append
    parser.Parse(body, True)
    return bytes(masked) + body[copied_to:]


def _masked_value(model: str, value: str, path: tuple[str, ...]) -> str:
    """The mask decodes as the value would have, so that a script that reads it does not fail."""
    if _IDENTIFIER.fullmatch(value.strip()) and not _APPSYNC_KEY.search(value):
        return value
    if any(not _ONLY_IF[model, name].search(value) for name in path if (model, name) in _ONLY_IF):
        return value
    if "userdata" in path:
        return _MASK_IN_BASE64
    return json.dumps({MASK: True}) if value.lstrip().startswith("{") else MASK
