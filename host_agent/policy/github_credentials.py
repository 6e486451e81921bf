"""Finds credentials that are not the user's. With one, a write would put data in a stranger's hands."""

import base64
import re
from collections.abc import Collection, Iterable
from urllib.parse import parse_qsl

_CREDENTIAL_NAME = re.compile(
    r"auth|token|cookie|session|secret|client.id|key|otp|credential|signature", re.I
)
_GITHUB_TOKEN = re.compile(r"gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{30}")


def basic_pair(authorization: str) -> list[str] | None:
    scheme, _, encoded = authorization.partition(" ")
    try:
        pair = base64.b64decode(encoded.strip(), validate=True).decode().split(":", 1)
    except ValueError:
        return None
    return pair if scheme.lower() == "basic" else None


def own_authorization(authorization: str, placeholders: Collection[str]) -> str | None:
    """If the header holds one of the user's placeholders, that header with no room for another token."""
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() in ("bearer", "token") and token.strip() in placeholders:
        return authorization
    for half in basic_pair(authorization) or ():  # GitHub takes a token in either
        if half in placeholders:
            return "Basic " + base64.b64encode(f"x-access-token:{half}".encode()).decode()
    return None


def foreign_credential(
    headers: Iterable[tuple[str, str]], query: str, placeholders: Collection[str]
) -> str | None:
    """Where the request has one, if it does."""
    for name, value in headers:
        if name.lower() == "authorization":
            if not own_authorization(value, placeholders):
                return "its Authorization header"
        elif _CREDENTIAL_NAME.search(name) or _GITHUB_TOKEN.search(value):
            return f"its {name[:50]} header"
    for name, value in parse_qsl(query.replace(";", "&"), keep_blank_values=True):
        if _CREDENTIAL_NAME.search(name) or _GITHUB_TOKEN.search(value):
            return "its query"
    return None
