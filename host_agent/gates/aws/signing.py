"""Replaces a placeholder's signature with a real one."""

import re
from datetime import datetime
from urllib.parse import quote, unquote_to_bytes

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import ReadOnlyCredentials
from mitmproxy import http

from host_agent.api.aws import Credentials
from host_agent.gateway.scrubber import echoes_of
from host_agent.policy.aws.keys import Scope

# The gateway may still change these headers.
_UNSIGNED = {"accept-encoding", "authorization", "content-length"}


def sign(
    request: http.Request, scope: Scope, payload_hash: str, keys: tuple[str, str, str | None], now: datetime
) -> str:
    """Changes `request`, and returns its signature. `keys` are the id, the secret and the token."""
    key_id, secret_key, token = keys
    path, mark, query = request.path.partition("?")
    # Sent in the one spelling that is signed, so that AWS reads the parameters that were judged.
    request.path = path + mark + "&".join(map(_respelled, filter(None, query.split("&"))))
    timestamp = request.headers["x-amz-date"] = now.strftime("%Y%m%dT%H%M%SZ")
    request.headers.set_all("x-amz-security-token", [token] if token else [])
    if scope.service == "s3" or "x-amz-content-sha256" in request.headers:
        request.headers["x-amz-content-sha256"] = payload_hash

    signed = AWSRequest(request.method, f"https://{request.host}{request.path}")
    signed.context["timestamp"] = timestamp
    signed.headers["host"] = request.host_header or request.host
    for name, value in request.headers.items(multi=True):
        name = name.lower()
        if name.startswith("x-amz-") or name in scope.signed_headers - _UNSIGNED - {"host"}:
            signed.headers[name] = value
    signer = (S3SigV4Auth if scope.service == "s3" else SigV4Auth)(
        ReadOnlyCredentials(key_id, secret_key, token), scope.service, scope.region
    )
    signer.payload = lambda request: payload_hash  # type: ignore[method-assign]
    signature = signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed)
    request.headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={signer.scope(signed)}, "
        f"SignedHeaders={signer.signed_headers(signer.headers_to_sign(signed))}, Signature={signature}"
    )
    return signature


def _respelled(parameter: str) -> str:
    parts = parameter.replace("+", " ").encode(errors="surrogateescape").split(b"=", 1)
    return "=".join(quote(unquote_to_bytes(part), safe="") for part in parts)


def echoes(credentials: Credentials, signature: str) -> dict[bytes, bytes]:
    """Maps each form in which AWS's errors repeat these secrets to a mask of the same length."""
    masks: dict[bytes, bytes] = {}
    for value in (credentials.key_id, credentials.secret_key, credentials.token, signature):
        masks |= {form: b"x" * len(form) for form in echoes_of(value, value)}
        dump = value.encode().hex(" ").encode()  # S3's <CanonicalRequestBytes>
        masks[dump] = re.sub(rb"\w\w", b"78", dump)
    return masks
