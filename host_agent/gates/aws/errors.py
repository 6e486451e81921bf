"""Words a refusal as the service would word an error, so that an SDK shows it."""

import functools
import json
import struct
from xml.sax.saxutils import escape

from mitmproxy import http

from host_agent.gateway.exchange import Exchange, RefusalFormat, plain_refusal, refusal_text
from host_agent.policy.aws.keys import placeholder_of
from host_agent.policy.decision import Decision

_XML = {
    "s3": "<Error>{}</Error>",
    "ec2": "<Response><Errors><Error>{}</Error></Errors></Response>",
    "xml": "<ErrorResponse><Error><Type>Sender</Type>{}</Error></ErrorResponse>",
}


def refusal_format(exchange: Exchange, code: str = "AccessDenied") -> RefusalFormat | None:
    if not placeholder_of(exchange.target):
        return None
    return functools.partial(aws_error, dialect_of(exchange.request), code)


def dialect_of(request: http.Request) -> str:
    """The error format, from the request alone, since a rule may refuse it before any model is loaded."""
    words = request.host.replace("-", ".").split(".")
    if "smithy-protocol" in request.headers:
        return "cbor"
    if "x-amz-target" in request.headers:
        return "json"
    if "s3" in words:
        return "xml" if ".s3-control" in f".{request.host}" else "s3"
    if words[0] == "ec2":
        return "ec2"
    is_form = "x-www-form-urlencoded" in request.headers.get("content-type", "")
    return "xml" if is_form or "Action" in request.query or words[0] in ("route53", "cloudfront") else "json"


def aws_error(dialect: str, code: str, decision: Decision) -> http.Response:
    response, message = plain_refusal(decision), refusal_text(decision).strip()
    fields = {"__type": code, "message": message}
    if dialect == "cbor":
        response.headers.update({"content-type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"})
        response.content = b"\xa2" + b"".join(_cbor_text(text) for pair in fields.items() for text in pair)
    elif dialect == "json":
        response.headers.update({"content-type": "application/json", "x-amzn-errortype": code})
        response.content = json.dumps(fields).encode()
    else:
        response.headers["content-type"] = "application/xml"
        error = f"<Code>{code}</Code><Message>{escape(message)}</Message>"
        response.content = _XML[dialect].format(error).encode(errors="replace")
    return response


def _cbor_text(text: str) -> bytes:
    encoded = text.encode(errors="replace")
    return struct.pack(">BI", 0x7A, len(encoded)) + encoded
