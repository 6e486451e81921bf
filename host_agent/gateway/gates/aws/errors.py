"""Words a refusal as the service would word an error, so that an SDK shows it."""

import json
import struct
from collections.abc import Sequence
from xml.sax.saxutils import escape

from mitmproxy import http

from host_agent.gateway.exchange import plain_refusal, refusal_text
from host_agent.policy.aws.services import Service
from host_agent.policy.decision import Decision

_XML = {
    "s3": "<Error>{}</Error>",
    "ec2": "<Response><Errors><Error>{}</Error></Errors></Response>",
    "xml": "<ErrorResponse><Error><Type>Sender</Type>{}</Error></ErrorResponse>",
}


def dialect_of(request: http.Request, services: Sequence[Service]) -> str:
    if "smithy-protocol" in request.headers:
        return "cbor"
    if "x-amz-target" in request.headers:
        return "json"
    if not services:
        return "s3" if "s3" in request.host.replace("-", ".").split(".") else "json"
    if services[0].model in ("s3", "ec2"):
        return services[0].model
    protocols = {protocol for each in services for protocol in each.protocols}
    is_query = "query" in protocols and request.path.partition("?")[0] == "/"
    return "xml" if is_query or "rest-xml" in protocols else "json"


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
