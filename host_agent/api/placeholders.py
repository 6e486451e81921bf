"""Placeholders for secrets, shaped so that a client which checks a token's format accepts them."""

import base64
import json
import re
import secrets
import string

from pydantic import Field

from host_agent.api.base import BackgroundCall, Reply

_PUBLIC_PREFIX = re.compile(
    r"""(?: sk-ant-[a-z]{3,5}\d\d- | sk-(?:proj-|svcacct-|admin-|or-v1-)? | github_pat_ | glpat- | xox[a-z]-
          | pypi- | dop_v1_ | lin_api_ | AKIA | ASIA | AIza | [a-z]{2,5}_(?:live_|test_)? )
        (?=.{16})""",
    re.VERBOSE,
)
_JWT = re.compile(r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_YEAR_2100 = 4102444800


class ReservePlaceholders(BackgroundCall):
    """Records placeholders that the laptop made, by the secret's name. A stopped sandbox answers too."""

    placeholders: dict[str, str] = {}
    overwrite: bool = False
    """Otherwise a name keeps the one that it has. The gateway follows at the next `Configure`."""


class Placeholders(Reply):
    placeholders: dict[str, str]
    """All that the sandbox has been given."""


class GetSecretValues(BackgroundCall):
    """Lets the laptop search what it sends for a secret's value without running that secret's command."""


class SecretValues(Reply):
    values: dict[str, str] = Field(repr=False)
    """By name. Empty for a stopped sandbox."""


def make_placeholder(value: str) -> str:
    """The value's public prefix, length and kinds of character, and nothing of the rest."""
    if _JWT.fullmatch(value):
        return _unexpired_jwt(len(value))
    match = _PUBLIC_PREFIX.match(value)
    prefix = match[0] if match else ""
    private = value[len(prefix) :]
    if _UUID.fullmatch(private):
        return prefix + "-".join(_random(_alphabet(private.replace("-", "")), n) for n in (8, 4, 4, 4, 12))
    return prefix + _random(_alphabet(private), len(private.encode()))


def _alphabet(sample: str) -> str:
    digits = string.digits
    for narrow in (digits, digits + "abcdef", digits + "ABCDEF"):
        if set(sample) <= set(narrow):
            return narrow
    kinds = (digits, string.ascii_lowercase, string.ascii_uppercase)
    return "".join(kind for kind in kinds if set(kind) & set(sample)) or string.ascii_letters


def _random(alphabet: str, length: int) -> str:
    return "".join(secrets.choice(alphabet) for _ in range(length))


def _unexpired_jwt(length: int) -> str:
    parts = ({"alg": "RS256", "typ": "JWT"}, {"exp": _YEAR_2100})
    signed = "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )
    return signed + _random(string.ascii_letters, max(32, length - len(signed)))
