"""Who may send what through the router.

Every sandbox's pages run in one browser, so the router goes by what the browser says of a request's source.
A page can hide its source but cannot claim another, so a hidden one counts as a stranger.
"""

import re
from collections.abc import Mapping
from typing import Literal

type Admission = Literal["pass", "ask", "refuse"]
"""`ask` is for a stranger's link or redirect, which the user may follow with a click."""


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
