"""A remote's address as a sandbox uses it: over the web, and with no credentials."""

import re
from collections.abc import Callable
from urllib.parse import quote, unquote, urlsplit

from host_agent.api.git import RemoteRepository
from host_agent.policy import addresses
from host_agent.policy.decision import WEB_PORTS

_SCP_STYLE = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]+):(?!//|:)/?(?P<path>.+)")
_WEB_NAMES = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}


def web_address(address: str, ssh_host: Callable[[str], str] = str) -> str | None:
    """None for a folder, or anything else that a sandbox could not reach. `ssh_host` expands an alias."""
    if match := _SCP_STYLE.fullmatch(address):
        address = f"ssh://{match['host']}/{match['path']}"
    try:
        url = urlsplit(address)
        on_the_web = url.scheme in ("http", "https")
        if not url.hostname or not (on_the_web or url.scheme in ("ssh", "git+ssh", "ssh+git", "git")):
            return None
        domain = addresses.normalize(ssh_host(url.hostname) if "ssh" in url.scheme else url.hostname)
        port = f":{url.port}" if on_the_web and url.port and url.port not in WEB_PORTS else ""
    except ValueError:
        return None
    path = quote(unquote(url.path).strip("/"), safe="/~+")
    if not path or "@" in url.path or ":" in domain:  # the first could be the rest of a password
        return None
    domain = _WEB_NAMES.get(domain, domain)
    scheme = "http" if url.scheme == "http" and domain != "github.com" else "https"
    return f"{scheme}://{domain}{port}/{path}"


def remote_repository(address: str) -> RemoteRepository:
    """The repository that a result of `web_address` names."""
    url = urlsplit(address)
    path = unquote(url.path).strip("/").removesuffix(".git")
    return RemoteRepository(domain=url.hostname or "", port=url.port, path=path)
