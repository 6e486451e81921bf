"""Finds the OAuth tokens and HttpOnly cookies in a bound domain's reply, and puts placeholders there."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

import pydantic_core
from mitmproxy import http

from host_agent.gateway import limits
from host_agent.gateway.exchange import ChunkFilter, Exchange, RefusalError
from host_agent.gateway.issued_tokens import IssuedTokens, Issuer, digests_of, is_token_like, private_part
from host_agent.gateway.scrubber import Scrubber, echoes_of
from host_agent.gateway.token_requests import FORM, field_name, may_be_token_endpoint, media_type
from host_agent.gateway.vault import Vault

_TOKEN_FIELDS = {"accesstoken", "refreshtoken", "idtoken"}
_OAUTH_FIELDS = {"tokentype", "expiresin", "expiresat"}
_TOKEN_KEY = re.compile(rb'(?:access|refresh|id|")[_-]?token(?:"\s{0,20}:|[=>])', re.I)
_TOKEN_KEY_IN_ANY_FORMAT = re.compile(rb"(?:access|refresh|id)[_-]?token(?! )", re.I)
_OBJECT_OR_FORM = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\{|[\w.-]+=)")
_LONGEST_KEY = 64
_MAX_DEPTH = 3
_COOKIE = re.compile(r'\s*(?P<name>[^=;]*?)\s*=\s*"?(?P<value>[^;"][^;]{7,}?)"?\s*(?:;|$)')
_HTTP_ONLY = re.compile(r";\s*httponly\s*(?:[;=]|$)", re.I)
# Such a cookie signs nobody in, and the page may have to repeat it in a form.
_CSRF = re.compile(r"[cx]srf", re.I)
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,9}$")


class TokenHider:
    """For one request, made before its placeholders are swapped. It sees no secret in the reply."""

    def __init__(
        self, exchange: Exchange, vault: Vault, issued: IssuedTokens, log: Callable[[str], None]
    ) -> None:
        self._log = log
        self._target = exchange.target
        self._vault = vault
        self._issued = issued
        self._sent = bytearray(exchange.request.data.path)
        self._sent += "; ".join(exchange.request.headers.get_all("cookie")).encode(errors="replace")
        self._is_read = exchange.target.methods <= {"GET", "HEAD"}
        self.at_token_endpoint = may_be_token_endpoint(
            exchange.target.path, any_folder="POST" in exchange.target.methods
        )
        self.used: set[str] = set()
        """The secrets that the request was given."""

    def note_sent(self, chunk: bytes) -> None:
        """What the sandbox has sent itself is not being issued to it."""
        self._sent += chunk[: max(0, limits.TOKEN_MESSAGE_BYTES - len(self._sent))]

    def _is_issued(self, value: str) -> bool:
        """A value that only repeats the request is not a new token."""
        is_sent = value.encode(errors="replace") in self._sent
        return not is_sent and value not in self._vault.placeholders.values()

    def _add(self, kind: Literal["token", "refresh", "cookie"], name: str, value: str) -> str:
        is_new = not self._issued.knows(value)
        placeholder = self._issued.add(self._issuer(), kind, name, value)
        if is_new:
            what = f"the cookie {name[:80]}" if kind == "cookie" else f"a token ({name})"
            self._log(f"{what} was issued, and the sandbox was given a placeholder")
        return placeholder

    def _issuer(self) -> Issuer:
        # A code that a secret obtained can be redeemed without it, so then any of them may be the cause.
        names = self.used or self._vault.bound_to(self._target.domain)
        secrets = digests_of(self._vault.secrets[name] for name in names)
        return Issuer(domain=self._target.domain, path=self._target.path, secrets=secrets)

    def hide_in_head(self, response: http.Response) -> None:
        headers = response.headers
        if location := headers.get("location"):
            url, _, fragment = location.partition("#")
            found = list(self._tokens_in(dict(parse_qsl(fragment.rpartition("?")[2]))))
            query = dict(parse_qsl(url.partition("?")[2]))
            if query.keys() & {"token_type", "id_token", "refresh_token"}:  # not a download link's token
                found += self._tokens_in(query)
            if found:
                headers["location"] = self._replace(location.encode(errors="surrogateescape"), found)
        if self.used and (cookies := headers.get_all("set-cookie")):
            headers.set_all("set-cookie", [self._hide_cookie(cookie) for cookie in cookies])

    def _hide_cookie(self, header: str) -> str:
        cookie = _COOKIE.match(header)
        if not cookie or not _HTTP_ONLY.search(header) or _CSRF.search(cookie["name"]):
            return header
        if not self._is_issued(cookie["value"]):
            return header
        value = private_part(cookie["value"])
        placeholder = self._add("cookie", cookie["name"], value)
        end = cookie.end("value")
        return header[: end - len(value)] + placeholder + header[end:]

    def body_filter(self, response: http.Response) -> ChunkFilter | None:
        """None for a reply that issues no token. The filter keeps the body's length."""
        kind = media_type(response.headers.get("content-type", ""))
        if not 200 <= response.status_code < 300:
            return None
        if self.at_token_endpoint and (not self._is_read or self._is_login_by_get(response, kind)):
            return _Body(self, must_be_read=True).feed
        if self._is_read:
            may_issue = self.used and kind in ("application/json", FORM) and not self._is_file(response)
        else:
            may_issue = kind.endswith("json") or kind in (FORM, "text/plain", "")
        return _Body(self, must_be_read=False).feed if may_issue else None

    def _is_login_by_get(self, response: http.Response, kind: str) -> bool:
        """Not a page or a file that happens to have a token endpoint's path."""
        is_document = kind == "text/html" or "last-modified" in response.headers
        return not is_document and bool(self.used or "oauth" in self._target.path)

    def _is_file(self, response: http.Response) -> bool:
        headers = response.headers
        if "no-store" in headers.get("cache-control", "") and "oauth" in self._target.path:
            return False
        is_stored = "last-modified" in headers or "content-disposition" in headers
        return is_stored or response.status_code == 206 or bool(_FILE_NAME.search(self._target.path))

    def _tokens_in(self, fields: dict[str, Any], depth: int = 1) -> Iterator[tuple[str, str]]:
        """Each field's name and value. Away from a token endpoint, lists hold records and not a login."""
        names = set(map(field_name, fields))
        is_oauth = bool(names & _OAUTH_FIELDS)
        if self._is_read and not is_oauth and "name" in names and names & {"version", "versions"}:
            return  # a package's metadata
        if depth == 1 or is_oauth or not self._is_read or self.at_token_endpoint:
            wanted = _TOKEN_FIELDS | ({"token"} if self._is_registry_login() else set())
            for key, value in fields.items():
                if field_name(key) in wanted and isinstance(value, str) and is_token_like(value):
                    yield field_name(key), value
        if self.at_token_endpoint:
            inner = [item for value in fields.values() for item in _as_list(value)]
        else:
            inner = list(fields.values()) if self.used and depth < _MAX_DEPTH else []
        for each in inner:
            if isinstance(each, dict):
                yield from self._tokens_in(each, depth + 1)

    def _is_registry_login(self) -> bool:
        """A container registry calls its access token `token`."""
        return bool(self.used and self._is_read and re.search(r"[?&]service=", self._target.target))

    def hide_in(self, data: bytes, fields: dict[str, Any]) -> bytes:
        """`data` is all or part of the text that `fields` was read from."""
        return self._replace(data, list(self._tokens_in(fields)))

    def _replace(self, data: bytes, found: list[tuple[str, str]]) -> bytes:
        if len(found) > limits.ISSUED_TOKENS:
            raise RefusalError("the reply holds more tokens than the gateway can keep", 502)
        placeholders = {}
        for name, token in found:
            if self._is_issued(token):
                value = private_part(token)
                placeholders[value] = self._add("refresh" if name == "refreshtoken" else "token", name, value)
        if not placeholders:
            return data
        # In one pass, since one value may be a part of another.
        forms = {form: to for pair in placeholders.items() for form, to in echoes_of(*pair).items()}
        data = Scrubber(forms).whole(data)
        text = _unescaped(data)
        if any(value in text for value, placeholder in placeholders.items() if value != placeholder):
            raise RefusalError("the reply holds a token in a form that the gateway cannot hide", 502)
        return data


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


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
        if self._held_from is None and self._names_a_token(start[max(0, offset - _LONGEST_KEY) :]):
            if not self._must_be_read and not _OBJECT_OR_FORM.match(start):  # such as a model's events
                self._start = None
                return chunk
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

    def _names_a_token(self, data: bytearray) -> bool:
        # Without its zero bytes, UTF-16 reads as ASCII.
        if self._must_be_read and _TOKEN_KEY_IN_ANY_FORMAT.search(data.replace(b"\0", b"")):
            return True
        return b"token" in data.lower() and bool(_TOKEN_KEY.search(data))  # the first test is much faster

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


def _first_object(start: bytearray) -> dict[str, Any] | None:
    """None while it is incomplete. More may follow it, as in a stream of JSON lines."""
    try:
        value = json.JSONDecoder().raw_decode(start.decode("utf-8-sig", errors="replace").lstrip())[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {}
