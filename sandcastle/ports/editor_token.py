"""The browser editor's token. The router checks it, and keeps it from the sandbox."""

import hmac
from urllib.parse import parse_qs

from sandcastle.ports.pages import Page
from sandcastle.state.records import Record

COOKIE = "sandcastle-editor"


def token_of(record: Record) -> str:
    return hmac.digest(record.token.encode(), b"editor", "sha256").hex()[:40]


def challenge(record: Record, target: str, cookies: str) -> Page | None:
    """None for a request that has the token's cookie. A link with the token is given that cookie."""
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
