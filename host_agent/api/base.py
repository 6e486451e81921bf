"""The control API's base models, framing and handshake.

The client sends a nonce, the host agent proves that it holds the token, and only then does the client
send the token and its call. Another program that takes over a dead agent's port therefore never sees a
secret. After that, both sides send frames. A call is the connection's last, unless it is marked `more`:
then it has no input, and another may follow its reply.
"""

import enum
import hmac
import struct

from pydantic import BaseModel, ConfigDict

VERSION = 1

# The gateway never dials this address, even for a user who lists loopback in `private_networks`.
CONTROL_ADDRESS = "127.83.67.1"

HEADER = struct.Struct("!BI")
MAX_FRAME = 16 * 1024 * 1024


class Strict(BaseModel):
    """Refuses fields that it does not know: an ignored policy field would be a hole."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


class Call(Strict):
    """A request to the control API. The class's name is the call's name on the wire.

    Defaults are not sent, so an older host agent accepts a newer call that uses nothing new.
    """


class BackgroundCall(Call):
    """A call that does not reset the idle timer."""


class Reply(BaseModel):
    """Tolerates unknown fields, so an older `sc` can read a newer host agent."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Done(Reply):
    pass


class Frame(enum.IntEnum):
    MESSAGE = 0
    """One JSON object."""
    STDIN = 1
    """Empty at the end of input."""
    STDOUT = 2
    STDERR = 3
    ERROR = 4
    """Text for the user. Ends the call."""
    PING = 5


def pack(kind: Frame, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


def proof(token: str, nonce: bytes, port: int) -> bytes:
    # With the port in it, a proof cannot be relayed from the real agent on another port.
    return hmac.digest(token.encode(), nonce + str(port).encode(), "sha256")
