"""A `!command` from the chat. The agent does not see it."""

import codecs

from sandcastle.client.command import Command
from sandcastle.tui.state.background import Alerts
from sandcastle.tui.state.link import Link
from sandcastle.tui.state.transcript import Entry

_OUTPUT_KEPT = 64_000


class ShellCommand:
    def __init__(self, link: Link, entry: Entry) -> None:
        self.entry = entry
        self._link = link
        self._command: Command | None = None
        self._hung_up = False
        link.background.run(self._run, self._end, self._end)

    def _run(self) -> str:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        sandbox = self._link.sandbox(Alerts(self._link.background))
        with sandbox.spawn(["bash", "-c", self.entry.text]) as self._command:
            if not self._hung_up:
                self._command.feed(b"")
                for _stream, data in self._command:
                    self.entry.output = (self.entry.output + decoder.decode(data))[-_OUTPUT_KEPT:]
                    self._link.background.changed()
        return f"Exit code {self._command.exit_code}" if self._command.exit_code else ""

    def _end(self, failure: str) -> None:
        failure = "Interrupted." if self._hung_up else failure
        self.entry.state = "failed" if failure else "done"
        self.entry.output = f"{self.entry.output.rstrip()}\n{failure}".strip("\n")

    def hang_up(self) -> None:
        self._hung_up = True
        if command := self._command:
            self._link.background.run(command.__exit__)
