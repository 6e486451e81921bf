"""The gateway's decisions as they happen, under the domains that it has refused."""

from datetime import datetime
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.strip import Strip

from sandcastle.api.log import subject_of
from sandcastle.api.policy_changes import allow_rule
from sandcastle.base.reporter import Reporter
from sandcastle.tui.drawing.lines import draw, hanging, one_line, row
from sandcastle.tui.drawing.theme import ColourScheme
from sandcastle.tui.state.network_log import DeniedDomain
from sandcastle.tui.state.sandbox import SandboxState
from sandcastle.tui.views.base import KeyedList, TextLine, View
from sandcastle.tui.views.dialogs import ChoiceDialog
from sandcastle.tui.views.lines_view import Pager


class NetworkView(View):
    BINDINGS = [
        Binding("a", "allow", "Allow"),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", "Scroll", key_display="pgup/pgdn", priority=True),
    ]

    def compose(self) -> ComposeResult:
        self._denied_heading, self._domains = TextLine("heading"), KeyedList("upper")
        self._heading, self.network_log = TextLine("heading"), Pager()
        yield from (self._denied_heading, self._domains, self._heading, self.network_log)

    def take_focus(self) -> None:
        self._domains.focus()

    def redraw(self) -> None:
        network_log = self.sandbox.network_log
        network_log.follow()
        denied, (first, latest) = network_log.denied(), network_log.latest()
        self._denied_heading.set_text(("Refused", "bold"), ("" if denied else "  nothing so far", "$muted"))
        self._domains.show([(each.domain, _domain_row(each)) for each in denied])
        self._heading.set_text(("Decisions", "bold"), ("" if latest else "  none so far", "$muted"))
        items = range(first, first + len(latest))
        self.network_log.show(
            network_log.position, items, lambda n, *how: _decision_lines(latest[n - first], *how)
        )

    def action_page(self, count: int) -> None:
        self.network_log.action_pages(count)

    def action_allow(self) -> None:
        sandbox = self.sandbox
        denied = next(
            (each for each in sandbox.network_log.denied() if each.domain == self._domains.key), None
        )
        if denied and denied.missing_rule:
            choices = {
                f"For {sandbox.name} alone": partial(self._allow, sandbox, denied, always=False),
                "Always: add it to .sc/allowlist.txt": partial(self._allow, sandbox, denied, always=True),
            }
            self.app.push_screen(
                ChoiceDialog(f"Allow {denied.domain}?", choices, f"The rule: {denied.missing_rule}")
            )
        elif denied:
            self.app.push_screen(
                ChoiceDialog(f"No added rule would allow {denied.domain}", {}, denied.reason)
            )

    on_option_list_option_selected = action_allow

    def _allow(self, sandbox: SandboxState, denied: DeniedDomain, *, always: bool) -> None:
        def add(reporter: Reporter) -> None:
            allow_rule(sandbox.connection.record, denied.missing_rule or "", reporter, always=always)

        self.jobs.start(f"Allowing {denied.domain}", add, lambda _: sandbox.network_log.forget(denied.domain))


def _domain_row(denied: DeniedDomain) -> Content:
    return Content.assemble(
        (f"{denied.count:>4}x ", "$error"),
        (one_line(denied.domain), "bold"),
        (f"  {one_line(denied.reason)}", "$muted"),
    )


def _decision_lines(entry: dict[str, Any], width: int, scheme: ColourScheme) -> list[Strip]:
    verdict, reason = entry["verdict"], one_line(entry["reason"], 1000)
    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%H:%M:%S ")
    subject = one_line(subject_of(entry))
    if server := entry.get("from_server"):
        reason += f" (from the MCP server {one_line(server)})"
    if "call" in entry:  # this record is the outcome of an earlier one, and not a decision
        verdict = ""
    head = (
        (when, scheme.muted),
        (f"{verdict:6}", {"allow": scheme.good, "deny": scheme.bad}.get(verdict, scheme.accent)),
    )
    used = "".join(f"  used {name}" for name in entry.get("secrets", ()))
    if verdict == "allow" or len(f"{when}{verdict:6}{subject}  {reason}") <= width:
        return [row(*head, subject, (used, scheme.blue), (f"  {reason}", scheme.muted), width=width)]
    indent = Text(" " * (len(when) + 6))
    return [
        row(*head, subject, width=width),
        *hanging(indent, draw(Text(reason, scheme.muted), width - len(indent))),
    ]
