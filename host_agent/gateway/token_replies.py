"""Finds the OAuth tokens and HttpOnly cookies in a bound domain's reply, and puts placeholders there."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

import pydantic_core
from mitmproxy import http

from host_agent.gateway import limits
from host_agent.gateway.exchange import ChunkFilter, Exchange, RefusalError
from host_agent.gateway.issued_tokens import IssuedTokens, Issuer, digests_of, is_token_like, private_part
from host_agent.gateway.scrubber import Scrubber, echoes_of
from host_agent.gateway.token_requests import FORM, field_name, is_token_endpoint, media_type
from host_agent.gateway.vault import Vault

_TOKEN_FIELDS = {"accesstoken", "refreshtoken", "idtoken"}
_OAUTH_FIELDS = {"tokentype", "expiresin", "expiresat"}
_TOKEN_KEY = re.compile(rb'(?:access|refresh|id|")[_-]?token(?:"\s{0,20}:|[=>])', re.I)
_LONGEST_KEY = 40
_MAX_DEPTH = 3
_COOKIE = re.compile(r'\s*(?P<name>[^=;]*?)\s*=\s*"?(?P<value>[^;"][^;]{7,}?)"?\s*(?:;|$)')
_HTTP_ONLY = re.compile(r";\s*httponly\s*(?:[;=]|$)", re.I)
# Such a cookie signs nobody in, and the page may have to repeat it in a form.
_CSRF = re.compile(r"[cx]srf", re.I)
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,9}$")


class TokenHider:
    """For one request, made before its placeholders are swapped. It is given the reply once scrubbed."""

    def __init__(self, exchange: Exchange, vault: Vault, issued: IssuedTokens) -> None:
        self._target = exchange.target
        self._vault = vault
        self._issued = issued
        self._sent = bytearray(exchange.request.data.path)
        self._sent += "; ".join(exchange.request.headers.get_all("cookie")).encode(errors="replace")
        self._is_read = exchange.target.methods <= {"GET", "HEAD"}
        self.used: set[str] = set()
        """The secrets that the request was given."""

    def note_sent(self, chunk: bytes) -> None:
        """What the sandbox has sent itself is not being issued to it."""
        self._sent += chunk[: max(0, limits.TOKEN_MESSAGE_BYTES - len(self._sent))]

    def _is_issued(self, value: str) -> bool:
        """Not if it merely repeats the request, or wraps something that has been scrubbed already."""
        raw = value.encode(errors="replace")
        if raw in self._sent or any(each in value for each in self._vault.placeholders.values()):
            return False
        return all(token.placeholder == private_part(value) for token in self._issued.found_in(raw))

    def _issuer(self) -> Issuer:
        # A code that a secret obtained can be redeemed without it, so then any of them may be the cause.
        names = self.used or self._vault.bound_to(self._target.domain)
        secrets = digests_of(self._vault.secrets[name] for name in names)
        return Issuer(domain=self._target.domain, path=self._target.path, secrets=secrets)

    def hide_in_head(self, response: http.Response) -> None:
        headers = response.headers
        if "#" in (location := headers.get("location", "")):
            url, _, fragment = location.partition("#")
            found = self._tokens_in(dict(parse_qsl(fragment.rpartition("?")[2])))
            hidden = self._replace(fragment.encode(errors="surrogateescape"), list(found))
            headers["location"] = url.encode(errors="surrogateescape") + b"#" + hidden
        if self.used and (cookies := headers.get_all("set-cookie")):
            headers.set_all("set-cookie", [self._hide_cookie(cookie) for cookie in cookies])

    def _hide_cookie(self, header: str) -> str:
        cookie = _COOKIE.match(header)
        if not cookie or not _HTTP_ONLY.search(header) or _CSRF.search(cookie["name"]):
            return header
        if not self._is_issued(cookie["value"]):
            return header
        value = private_part(cookie["value"])
        placeholder = self._issued.add(self._issuer(), "cookie", cookie["name"], value)
        end = cookie.end("value")
        return header[: end - len(value)] + placeholder + header[end:]

    def body_filter(self, response: http.Response) -> ChunkFilter | None:
        """None for a reply that issues no token. The filter keeps the body's length."""
        kind = media_type(response.headers.get("content-type", ""))
        if not 200 <= response.status_code < 300:
            return None
        if not self._is_read and is_token_endpoint(self._target.path):
            return _Body(self, must_be_read=True).feed
        if self._is_read:
            may_issue = self.used and kind in ("application/json", FORM) and not self._is_file(response)
        else:
            may_issue = kind.endswith("json") or kind in (FORM, "text/plain", "")
        return _Body(self, must_be_read=False).feed if may_issue else None

    def _is_file(self, response: http.Response) -> bool:
        headers = response.headers
        if "no-store" in headers.get("cache-control", "") and "oauth" in self._target.path:
            return False
        is_stored = "last-modified" in headers or "content-disposition" in headers
        return is_stored or response.status_code == 206 or bool(_FILE_NAME.search(self._target.path))

    def _tokens_in(self, fields: dict[str, Any], depth: int = 1) -> Iterator[tuple[str, str]]:
        """Each field's name and value. Lists are not searched: they hold records, not a login."""
        names = set(map(field_name, fields))
        is_oauth = bool(names & _OAUTH_FIELDS)
        if self._is_read and not is_oauth and "name" in names and names & {"version", "versions"}:
            return  # a package's metadata
        if depth == 1 or is_oauth or not self._is_read:
            wanted = _TOKEN_FIELDS | ({"token"} if self._is_registry_login() else set())
            for key, value in fields.items():
                if field_name(key) in wanted and isinstance(value, str) and is_token_like(value):
                    yield field_name(key), value
        if (self.used or is_token_endpoint(self._target.path)) and depth < _MAX_DEPTH:
            for inner in fields.values():
                yield from self._tokens_in(inner, depth + 1) if isinstance(inner, dict) else ()

    def _is_registry_login(self) -> bool:
        """A container registry calls its access token `token`."""
        return bool(self.used and self._is_read and re.search(r"[?&]service=", self._target.target))

    def hide_in(self, data: bytes, fields: dict[str, Any]) -> bytes:
        """`data` is all or part of the text that `fields` was read from."""
        return self._replace(data, list(self._tokens_in(fields)))

    def _replace(self, data: bytes, found: list[tuple[str, str]]) -> bytes:
        for name, token in found:
            if not self._is_issued(token):
                continue
            value = private_part(token)
            placeholder = self._issued.add(
                self._issuer(), "refresh" if name == "refreshtoken" else "token", name, value
            )
            data = Scrubber(echoes_of(value, placeholder)).whole(data)
            if placeholder != value and value in _unescaped(data):
                raise RefusalError("the reply holds a token in a form that the gateway cannot hide", 502)
        return data


def _unescaped(data: bytes) -> str:
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), data.decode("latin-1"))
    return unquote(text.replace("\\/", "/"))


class _Body:
    """Streams until a token's field is named, and then holds data back until the document is complete."""

    def __init__(self, hider: TokenHider, *, must_be_read: bool) -> None:
        self._hider = hider
        self._must_be_read = must_be_read
        self._start: bytearray | None = bytearray()
        """The body so far. None once the rest is to pass unread."""
        self._held_from: int | None = None
        self._size = 0

    def feed(self, chunk: bytes) -> bytes:
        start = self._start
        if start is None:
            return chunk
        offset = len(start)
        start += chunk
        if self._held_from is None and _names_a_token(start[max(0, offset - _LONGEST_KEY) :]):
            self._held_from = offset
        self._size += len(chunk)
        is_too_long = self._size > limits.TOKEN_MESSAGE_BYTES
        if self._held_from is None:
            if is_too_long:
                self._start = start[-_LONGEST_KEY:] if self._must_be_read else None
            return chunk
        if is_too_long and self._must_be_read:
            raise RefusalError("the reply to a token request is too long to be checked for tokens", 502)
        fields = _first_object(start) if b"}" in chunk else None
        if fields is None and chunk and not is_too_long:
            return b""
        self._start = None
        return self._hider.hide_in(bytes(start[self._held_from :]), fields or self._read_leniently(start))

    def _read_leniently(self, start: bytearray) -> dict[str, Any]:
        """A form, or as much of a JSON object as there is."""
        text = start.decode("utf-8-sig", errors="replace").strip()
        if re.fullmatch(r"[\w.-]+=\S*", text):
            return dict(parse_qsl(text))
        with contextlib.suppress(ValueError):
            if isinstance(fields := pydantic_core.from_json(text, allow_partial=True), dict):
                return fields
        if self._must_be_read:
            raise RefusalError("the reply to a token request is neither a JSON object nor a form", 502)
        return {}


def _names_a_token(data: bytearray) -> bool:
    return b"token" in data.lower() and bool(_TOKEN_KEY.search(data))  # the first test is much faster


def _first_object(start: bytearray) -> dict[str, Any] | None:
    """None while it is incomplete. More may follow it, as in a stream of JSON lines."""
    try:
        value = json.JSONDecoder().raw_decode(start.decode("utf-8-sig", errors="replace").lstrip())[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {}
