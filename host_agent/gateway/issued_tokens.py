"""Holds the tokens and session cookies that bound domains have issued. The sandbox has their placeholders."""

import contextlib
import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from host_agent.api.placeholders import make_placeholder
from host_agent.api.settings import Secret
from host_agent.gateway import limits
from host_agent.gateway.scrubber import Forms, echoes_of
from host_agent.util.files import write_atomically

_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.(?P<signature>[\w-]{16,})", re.ASCII)
_EMAIL_OR_URL = re.compile(r"@|%40|://|%3A%2F%2F|^/|^%2F", re.I)
_SESSION_COOKIE = re.compile(r"sess|sid|auth|token", re.I)


class Issuer(BaseModel, frozen=True):
    """The request whose reply holds a token."""

    domain: str
    path: str
    secrets: dict[str, str]
    """The token ends when any of these is removed or changed. Their values' digests, by name."""


class IssuedToken(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    issuer: Issuer
    kind: Literal["token", "refresh", "cookie"]
    name: str
    """The name of the field or cookie."""
    value: str = Field(repr=False)
    """The part to hide. For a JWT that is only the signature, since clients read the claims."""
    placeholder: str

    @functools.cached_property
    def echoes(self) -> Forms:
        if self.kind == "cookie" and not self._is_distinctive():
            return echoes_of(f"{self.name}={self.value}", f"{self.name}={self.placeholder}")
        return echoes_of(self.value, self.placeholder)

    def _is_distinctive(self) -> bool:
        """A cookie may hold a user's name or a link, which must stay as it is in ordinary data."""
        is_long = len(self.value) >= 16 or (_SESSION_COOKIE.search(self.name) and is_token_like(self.value))
        return bool(is_long) and not _EMAIL_OR_URL.search(self.value)


class _Stored(BaseModel):
    format: Literal[1] = 1
    tokens: list[IssuedToken]


def is_token_like(value: str) -> bool:
    """Not a word such as `undefined`, a mask, or a sentence."""
    is_word = len(value) < 16 and value.isalpha()
    return len(value) >= 8 and not is_word and " " not in value and any(map(str.isalnum, value))


def digests_of(secrets: Iterable[Secret]) -> dict[str, str]:
    return {secret.name: hashlib.sha256(secret.value.encode()).hexdigest() for secret in secrets}


def private_part(value: str) -> str:
    return jwt["signature"] if (jwt := _JWT.fullmatch(value)) else value


def _placeholder_for(value: str) -> str:
    """With the value's punctuation, so that the two are equally long in any encoding."""
    letters = make_placeholder(re.sub(r"[^\x00-\x7f]", "x", value)).ljust(len(value), "x")
    shaped = "".join(new if old.isalnum() else old for old, new in zip(value, letters, strict=False))
    # It must still decode where the value does: as percent-escapes, and as base64 with no spare bits.
    shaped = re.sub(r"%\w\w", "%2D", shaped, flags=re.ASCII)
    return re.sub(r"[A-Za-z](=*)$", r"A\1", shaped)


class IssuedTokens:
    def __init__(self, file: Path | None = None) -> None:
        """`file` must be on tmpfs. If it is damaged, the tokens are lost and clients sign in again."""
        self._file = file
        self._secrets: Mapping[str, Secret] = {}
        self._tokens: dict[str, IssuedToken] = {}
        """By placeholder, the least recently used first."""
        self._echoes: dict[str, Forms] = {}
        if file:
            with contextlib.suppress(OSError, ValidationError):
                stored = _Stored.model_validate_json(file.read_bytes())
                self._tokens = {token.placeholder: token for token in stored.tokens}

    def __len__(self) -> int:
        return len(self._tokens)

    def knows(self, text: str) -> bool:
        return any(text in (token.value, token.placeholder) for token in self._tokens.values())

    def follow(self, secrets: Mapping[str, Secret]) -> None:
        """Drops the tokens of secrets that were removed or changed."""
        self._secrets = secrets
        self._tokens = {key: token for key, token in self._tokens.items() if self._is_current(token.issuer)}
        self._save()

    def _is_current(self, issuer: Issuer) -> bool:
        present = (self._secrets[name] for name in issuer.secrets if name in self._secrets)
        return digests_of(present) == issuer.secrets

    def add(self, issuer: Issuer, kind: Literal["token", "refresh", "cookie"], name: str, value: str) -> str:
        """The placeholder for `value`. One that cannot be kept is still hidden, and its placeholder fails."""
        same = (token for token in self._tokens.values() if value in (token.value, token.placeholder))
        if known := next(same, None):
            if kind == "refresh" and known.kind != kind and known.issuer == issuer:  # also sent as a cookie
                self._touch(IssuedToken.model_validate(known.model_dump() | {"kind": kind}))
                self._save()
            return known.placeholder
        # One that wraps another goes only where both may, and in no body to a path of the sandbox's choosing.
        for inner in self._tokens.values():
            if inner.value in value:
                issuer = Issuer(domain=issuer.domain, path="", secrets=issuer.secrets | inner.issuer.secrets)
        placeholder = _placeholder_for(value)
        is_usable = value.isascii() and value.isprintable() and len(value) <= limits.ISSUED_TOKEN_BYTES
        if is_usable and self._is_current(issuer):
            self._touch(
                IssuedToken(issuer=issuer, kind=kind, name=name, value=value, placeholder=placeholder)
            )
            self._evict()
            self._save()
        return placeholder

    def _touch(self, token: IssuedToken) -> None:
        self._tokens.pop(token.placeholder, None)
        self._tokens[token.placeholder] = token

    def _evict(self) -> None:
        """Evicts from the largest group, so that a cookie that changes at each reply evicts no login."""
        if len(self._tokens) > limits.ISSUED_TOKENS:
            sorts = {key: (token.issuer.domain, token.name) for key, token in self._tokens.items()}
            counts = Counter(sorts.values())
            del self._tokens[max(sorts, key=lambda key: counts[sorts[key]])]

    def _save(self) -> None:
        self._echoes = {}
        if not self._file:
            return
        try:
            write_atomically(self._file, _Stored(tokens=list(self._tokens.values())).model_dump_json())
        except OSError:  # they still work, until a crash
            self._file.unlink(missing_ok=True)

    def found_in(self, *texts: bytes) -> list[IssuedToken]:
        """The tokens whose placeholders occur in the data. Marks them as recently used."""
        text = b"\n".join(texts).decode("latin-1")
        found = [token for placeholder, token in self._tokens.items() if placeholder in text]
        for token in found:
            self._touch(token)
        return found

    def at(self, domain: str) -> list[IssuedToken]:
        """The tokens that may be sent to the domain."""
        bound = {name for name, secret in self._secrets.items() if domain in secret.domains}
        return [token for token in self._tokens.values() if token.issuer.secrets.keys() <= bound]

    def echoes_at(self, domain: str) -> Forms:
        """What to scrub from the domain's replies. Cached until a token is added or dropped."""
        if domain not in self._echoes:
            tokens = self.at(domain)
            self._echoes[domain] = {form: to for token in tokens for form, to in token.echoes.items()}
        return self._echoes[domain]
