"""The router's access checks, and the pages with which it answers by itself.

Every sandbox's pages run in one browser, so the router goes by what the browser says of a request's source.
A page can hide its source but cannot claim another, so a hidden source counts as cross-site.
"""

import hmac
import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import parse_qs

from sandcastle.state.records import Record

type Admission = Literal["pass", "ask", "refuse"]
"""`ask` is for a cross-site link or redirect, which the user may follow with a click."""

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>sandcastle</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 40rem; margin: 20vh auto; padding: 1rem">
<p>{text}</p>
{link}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

COOKIE = "sandcastle-editor"


@dataclass(frozen=True)
class Page:
    status: int
    text: str
    link: str | None = None
    extra_headers: tuple[tuple[str, str], ...] = ()

    @property
    def body(self) -> bytes:
        link = f'<p><a href="{html.escape(self.link)}">Continue</a></p>' if self.link else ""
        return _PAGE.format(text=html.escape(self.text), link=link).encode(errors="replace")

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [
            ("Content-Type", "text/html; charset=utf-8"),
            ("Content-Length", str(len(self.body))),
            ("Content-Security-Policy", _POLICY),
            ("Cache-Control", "no-store"),
            ("Connection", "close"),
            *self.extra_headers,
        ]


def admit(method: str, headers: Mapping[str, str]) -> Admission:
    """`headers` are by lower-case name, with a Host that is one of the router's."""
    site = headers.get("sec-fetch-site")
    if site in ("same-origin", "none"):
        return "pass"
    source = headers.get("origin") or headers.get("referer")
    if not site and not source:  # not a browser
        return "pass"
    if source and _is_same_sandbox(source, headers["host"].lower()):
        return "pass"
    whole_page = headers.get("sec-fetch-dest") == "document" or not (site or "origin" in headers)
    return "ask" if method == "GET" and whole_page else "refuse"


def _is_same_sandbox(source: str, host: str) -> bool:
    """Any of its ports will do. The editor's name has no port, so it matches only itself."""
    port = re.match(r"[0-9]+-", host)
    pattern = "[0-9]+-" + re.escape(host[port.end() :]) if port else re.escape(host)
    return bool(re.fullmatch(f"http://{pattern}(/.*)?", source))


def token_of(record: Record) -> str:
    """The browser editor's token. The router checks it, and keeps it from the sandbox."""
    return hmac.digest(record.token.encode(), b"editor", "sha256").hex()[:40]


def challenge(record: Record, target: str, cookies: str) -> Page | None:
    """Returns None for a request that has the token's cookie. A link with the token sets that cookie."""
    token = token_of(record)

    def is_token(offered: str) -> bool:
        return hmac.compare_digest(offered.encode(), token.encode())

    if any(map(is_token, parse_qs(target.partition("?")[2]).get("token", []))):
        cookie = f"{COOKIE}={token}; Path=/; HttpOnly; SameSite=Strict"
        return Page(303, "Opening the editor.", extra_headers=(("Set-Cookie", cookie), ("Location", "/")))
    pairs = (cookie.strip().partition("=") for cookie in cookies.split(";"))
    if any(name == COOKIE and is_token(value) for name, _, value in pairs):
        return None
    return Page(403, f"The editor opens only from its link. Run: sc code --web -s {record.name}")


def without_token(cookies: bytes) -> bytes:
    own = f"{COOKIE}=".encode()
    return b";".join(cookie for cookie in cookies.split(b";") if not cookie.strip().startswith(own)).strip()
