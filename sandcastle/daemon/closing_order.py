"""Makes a paramiko channel safe to use from several threads while it closes.

paramiko builds a message under the channel's lock and sends it after letting go, so the message can follow
the channel's close. sshd has freed the number by then. It either drops the whole link, or hands the message
to the next channel with that number, whose input then ends early.
"""

import contextlib
import threading
from typing import Any

import paramiko
from paramiko.common import cMSG_CHANNEL_CLOSE


class _NothingAfterClose:
    """Stands in for the transport of one channel."""

    def __init__(self, transport: paramiko.Transport) -> None:
        self._transport: Any = transport
        self._sending = threading.Lock()
        self._closed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _send_user_message(self, message: paramiko.Message) -> None:
        if threading.current_thread() is self._transport:
            # Sending waits for a change of keys to end, and only this thread can end one.
            threading.Thread(target=self._answer, args=(message,), daemon=True).start()
        else:
            self._send(message)

    def _answer(self, message: paramiko.Message) -> None:
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):  # the link has gone
            self._send(message)

    def _send(self, message: paramiko.Message) -> None:
        with self._sending:
            if not self._closed:
                self._closed = message.asbytes().startswith(cMSG_CHANNEL_CLOSE)
                self._transport._send_user_message(message)


def closing_in_order(channel: paramiko.Channel) -> paramiko.Channel:
    stand_in: Any = _NothingAfterClose(channel.get_transport())
    channel.transport = stand_in
    return channel
