"""Requests that wait for the user. The bar never takes the keyboard: F8 or a click opens the question."""

from functools import partial
from typing import TYPE_CHECKING

from host_agent.api.approvals import Question
from sandcastle.tui.drawing.lines import one_line
from sandcastle.tui.state.jobs import Jobs
from sandcastle.tui.state.sandbox import Box
from sandcastle.tui.state.sandbox_list import Fleet
from sandcastle.tui.views.base import Line
from sandcastle.tui.views.dialogs import Choose

if TYPE_CHECKING:
    from sandcastle.api.approvals import Choice

_LABELS: "dict[Choice, str]" = {
    "no": "Refuse",
    "once": "Allow once",
    "sandbox": "Allow for this sandbox",
    "always": "Always allow: add it to .sc/allowlist.txt",
}


class HeldBar(Line):
    def __init__(self, fleet: Fleet, jobs: Jobs) -> None:
        super().__init__()
        self._fleet, self._jobs = fleet, jobs

    def _waiting(self) -> list[tuple[Box, Question]]:
        return [(box, question) for box in self._fleet.boxes.values() for question in box.held]

    def redraw(self) -> None:
        if isinstance(dialog := self.app.screen, HeldDialog) and not dialog.still_waiting:
            dialog.settle(lambda: self.notify("That request is no longer waiting."))
        if waiting := self._waiting():
            box, question = waiting[0]
            more = f" (and {len(waiting) - 1} more)" if len(waiting) > 1 else ""
            self.say(
                ("F8 to answer: ", "bold"), f"{box.name} wants to reach {one_line(question.domain)}{more}"
            )
        else:
            self.say()

    def ask(self) -> None:
        if waiting := self._waiting():
            self.app.push_screen(HeldDialog(*waiting[0], self._jobs))

    on_click = ask


class HeldDialog(Choose):
    """About one request for good: another that arrives meanwhile cannot take its place."""

    def __init__(self, box: Box, question: Question, jobs: Jobs) -> None:
        from sandcastle.api import approvals

        def answer(choice: "Choice") -> None:
            if control := box.link.control:
                work = partial(approvals.answer, box.link.record, control, question, choice)
                jobs.begin(f"Answering {box.name}", work)

        self._box, self._question = box, question
        offered = approvals.choices_for(question)
        lines = [one_line(question.request, 1000), one_line(question.reason, 1000)]
        lines += [f"The rule to remember: {question.missing_rule}"] if question.missing_rule else []
        lines += [f"This decides {question.waiting} requests."] if question.waiting > 1 else []
        choices = {label: partial(answer, choice) for choice, label in _LABELS.items() if choice in offered}
        super().__init__(f"{box.name} wants to reach {question.domain}", choices, "\n".join(lines))

    @property
    def still_waiting(self) -> bool:
        return any(each.id == self._question.id for each in self._box.held)
