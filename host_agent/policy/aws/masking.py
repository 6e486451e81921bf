"""Masks the values in a reply where users keep secrets, such as a function's variables. Their names stay."""

import base64
import json
import re
from collections.abc import Container, Sequence
from fnmatch import fnmatchcase
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

MASK = "sandcastle-masked-value"

_CONTAINER_FIELDS = "environment.value env.value dockerlabels driveropts " + " ".join(
    f"options.*{word}*" for word in ("auth", "dsn", "header", "key", "pass", "secret", "token", "uri", "url")
)
# By model. Everything below such a run of names is masked, in the reply to any of the service's operations.
_FIELDS = {
    "apigateway": "variables stagevariableoverrides",
    "apigatewayv2": "stagevariables",
    "autoscaling": "userdata",
    "batch": f"{_CONTAINER_FIELDS} parameters annotations",
    "cloudformation": "parametervalue resolvedvalue outputvalue exports.value resourceproperties "
    "stackresourcedetail.metadata",
    "cloudfront": "headervalue",
    "codebuild": "environmentvariables.value exportedenvironmentvariables.value buildspec webhook.secret "
    "webhook.payloadurl",
    "ec2": "userdata",
    "ecs": f"{_CONTAINER_FIELDS} hookdetails",
    "eks": "configurationvalues",
    "elbv2": "clientsecret",
    "events": "targets.input inputtemplate headerparameters querystringparameters graphqloperation sql sqls",
    "iam": "base32stringseed qrcodepng",
    # A location is a signed link to the code.
    "lambda": "environment.variables code.location content.location",
    "logs": "otlpdestination.headers",
    "rds": "masteruserpassword",
    "redshift": "masteruserpassword",
    "scheduler": "target.input",
    "sns": "endpoint attributes",
    "stepfunctions": "definition",
}
_PATTERNS = {model: [each.split(".") for each in fields.split()] for model, fields in _FIELDS.items()}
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


def is_masked_field(model: str, path: Sequence[str]) -> bool:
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
    """None if it cannot be read. Its first byte tells the format, which a client can choose."""
    if not body.strip():
        return body
    try:
        if not body.lstrip().startswith(b"<"):
            return json.dumps(_masked_json(model, json.loads(body), ())).encode()
        document = minidom.parseString(body.lstrip())
        _mask_xml(model, document, ())
        return document.toxml("utf-8")
    except (ValueError, RecursionError, ExpatError):
        return None


def _masked_json(model: str, node: Any, path: tuple[str, ...]) -> Any:
    if isinstance(node, dict):
        return {key: _masked_json(model, value, (*path, key.lower())) for key, value in node.items()}
    if isinstance(node, list):
        return [_masked_json(model, item, path) for item in node]
    return _masked_value(model, node, path) if isinstance(node, str) else node


def _mask_xml(model: str, node: minidom.Document | minidom.Element, path: tuple[str, ...]) -> None:
    for child in node.childNodes:
        if isinstance(child, minidom.Text):
            child.data = _masked_value(model, child.data, path)
        elif isinstance(child, minidom.Element):
            name = child.tagName.rpartition(":")[2].lower()
            _mask_xml(model, child, path if name in _LIST_WRAPPERS else (*path, name))


def _masked_value(model: str, value: str, path: tuple[str, ...]) -> str:
    """The mask decodes as the value would have, so that a script that reads it goes on."""
    if not is_masked_field(model, path) or _IDENTIFIER.fullmatch(value.strip()):
        return value
    if model == "sns" and not value.lower().startswith(("http://", "https://")):
        return value  # of its endpoints and attributes, only a webhook's URL works as a key
    if "userdata" in path:
        return _MASK_IN_BASE64
    return json.dumps({MASK: True}) if value.lstrip().startswith("{") else MASK
