"""Recognises a request that refreshes or revokes a token, the only kind whose body is given a real value.

Anywhere else, a body could be stored or reflected in a form that the gateway would not recognise.
"""

import json
import posixpath
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from host_agent.gateway import limits
from host_agent.gateway.exchange import Exchange
from host_agent.gateway.issued_tokens import IssuedToken, private_part
from host_agent.policy import strict_json

FORM = "application/x-www-form-urlencoded"

_ACTION = re.compile(r"(?:access[_-]?)?token|refresh(?:[_-]?tokens?)?|revoke|oauth\.v2\.access", re.I)
# Any other folder could be a store in which the sandbox has named an item `token`.
_LOGIN_FOLDER = re.compile(
    r"(?:/(?:api|v\d+(?:\.\d+)?|o|o?auth2?|oidc|openid-connect|connect|login|identity|sessions?|jwt|token))*",
    re.I,
)


def field_name(key: str) -> str:
    """`refresh_token`, `refreshToken` and `RefreshToken` are one."""
    return key.lower().replace("_", "").replace("-", "")


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_token_endpoint(path: str) -> bool:
    folder, _, action = path.removesuffix("/").rpartition("/")
    return bool(_ACTION.fullmatch(action) and _LOGIN_FOLDER.fullmatch(folder))


def may_be_token_endpoint(path: str, *, any_folder: bool) -> bool:
    """However a server might let the path be spelled. With `any_folder`, a tenant's or a realm's too."""
    path = posixpath.normpath(re.sub(r";[^/]*", "", unquote(path)).replace("\\", "/"))
    path = re.sub(r"^/+|\.(?:jsonp?|xml|txt|ya?ml)$", "", path, flags=re.I)
    is_named_token = field_name(posixpath.basename(path)) in ("token", "accesstoken")
    return is_token_endpoint(f"/{path}") or (any_folder and is_named_token)


@dataclass(frozen=True)
class TokenRequest:
    token: IssuedToken
    fields: dict[str, Any]
    key: str
    """The name of the field that holds the placeholder."""
    is_form: bool

    def body(self) -> bytes:
        """Serialized again, so that the server cannot read the value as part of another field."""
        real = self.fields[self.key].replace(self.token.placeholder, self.token.value)
        fields = self.fields | {self.key: real}
        return (urlencode(fields) if self.is_form else json.dumps(fields)).encode()


async def read_token_request(exchange: Exchange, tokens: list[IssuedToken]) -> TokenRequest | None:
    """`tokens` are those that may go to the request's domain."""
    target, headers = exchange.target, exchange.request.headers
    kind = media_type(headers.get("content-type", ""))
    if target.methods != {"POST"} or kind not in (FORM, "application/json") or "content-encoding" in headers:
        return None
    candidates = {token.placeholder: token for token in tokens if _may_go_to(token, exchange)}
    if not candidates or exchange.new_body is not None:
        return None
    fields = _read_fields(await exchange.body.peek(limits.TOKEN_MESSAGE_BYTES + 1), is_form=kind == FORM)
    for key, value in fields.items():
        token = candidates.get(private_part(value)) if isinstance(value, str) else None
        if token and _is_its_use(token, field_name(key), fields.get("grant_type"), target.path):
            return TokenRequest(token, fields, key, kind == FORM)
    return None


def _may_go_to(token: IssuedToken, exchange: Exchange) -> bool:
    """To a well-known endpoint, the one that issued it, or such an endpoint beside that."""
    target, issuer = exchange.target, token.issuer
    if token.kind == "cookie":
        return False
    if is_token_endpoint(target.path):
        return True
    folder, _, action = target.path.removesuffix("/").rpartition("/")
    is_beside = folder == issuer.path.removesuffix("/").rpartition("/")[0] and _ACTION.fullmatch(action)
    return target.domain == issuer.domain and (target.path == issuer.path or bool(is_beside))


def _is_its_use(token: IssuedToken, field: str, grant_type: object, path: str) -> bool:
    action = path.removesuffix("/").rpartition("/")[2]
    if action == "revoke":
        return field == "token"
    is_refresh = grant_type == "refresh_token" or (grant_type is None and _ACTION.fullmatch(action))
    return token.kind == "refresh" and field == "refreshtoken" and bool(is_refresh)


def _read_fields(body: bytes, *, is_form: bool) -> dict[str, Any]:
    """Empty unless every server would read the body alike."""
    if len(body) > limits.TOKEN_MESSAGE_BYTES:
        return {}
    if not is_form:
        return strict_json.read_object(body) or {}
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        return {}
    return dict(pairs) if len(dict(pairs)) == len(pairs) else {}
