"""What the router answers by itself."""

import html
from dataclasses import dataclass

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>sandcastle</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 40rem; margin: 20vh auto; padding: 1rem">
<p>{text}</p>
{link}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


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
