"""One connection carries one request, in the control API's frames."""

import hashlib
import os
import tempfile
from pathlib import Path

from pydantic import Field

from host_agent.api.base import Reply, Strict
from host_agent.api.files import private_folder
from sandcastle.errors import UnreachableError
from sandcastle.locations import state_folder

# A version has its own socket, so an upgraded `sc` starts its own daemon, and the old one idles out.
_VERSION = 3
_LONGEST_PATH = 103  # of a Unix socket on macOS


class SshTarget(Strict):
    host: str
    port: int | None = None
    user: str | None = None
    host_key: str | None = None
    """The pinned public key. Without one, the user's own SSH config, known hosts and keys apply."""
    key_file: Path | None = None


class Request(Strict):
    """`argv` runs a command, as `Exec` does. `dial` turns the connection into that port's byte stream.

    With neither, it only checks that the link answers.
    """

    target: SshTarget
    agent_socket: str | None = None
    argv: list[str] | None = None
    dial: tuple[str, int] | None = None
    connect: bool = True
    """False to use only a link that is already there."""
    hang_up: bool = False
    """Close the link."""


class Route(Strict):
    """Start the port router, if it is not running."""


class Lend(Strict):
    """Give a sandbox the credentials of its AWS profiles, and go on renewing them."""

    sandbox: str
    environment: dict[str, str] = Field(repr=False)
    """The caller's, which says where the AWS config and credential processes are."""


class Opened(Reply):
    failure: str | None = None
    lasting: bool = False
    """Trying again will not help."""
    no_link: bool = False


class NoLinkError(UnreachableError):
    """There is no live link, and the request asked for none to be made."""


def socket_path() -> Path:
    """Not in the state folder, whose path may be too long for a socket."""
    owner = hashlib.sha256(bytes(state_folder())).hexdigest()[:12]
    within = f"sandcastle-{os.getuid()}/{owner}-{_VERSION}.sock"
    path = Path(tempfile.gettempdir(), within)
    if len(bytes(path)) > _LONGEST_PATH:
        path = Path("/tmp", within)
    return private_folder(path.parent) / path.name
