"""The bars below the open view: running jobs, and requests that wait for approval."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from host_agent.api.approvals import Question
from sandcastle.tui.drawing.lines import one_line, output_lines, plain
from sandcastle.tui.state.jobs import Job, Jobs
from sandcastle.tui.state.sandbox import SandboxState
from sandcastle.tui.state.sandbox_list import SandboxList
from sandcastle.tui.views.base import TextLine
from sandcastle.tui.views.dialogs import ChoiceDialog

if TYPE_CHECKING:
    from sandcastle.api.approvals import Choice


_OUTPUT_LINES = 3
_TOAST_LENGTH = 400

_LABELS: "dict[Choice, str]" = {
    "no": "Refuse",
    "once": "Allow once",
    "sandbox": "Allow for this sandbox",
    "always": "Always allow: add it to .sc/allowlist.txt",
}


class Progress(TextLine):
    def redraw(self, active: list[Job]) -> None:
        parts: list[str | tuple[str, str]] = []
        for job in active:
            current_step = (
                f": {one_line(job.current_step)}" if job.current_step not in ("", job.title) else ""
            )
            parts += ["\n" * bool(parts), (f"● {one_line(job.title)}", "bold $accent"), f"{current_step}…"]
            parts += [f"\n  {plain(note)}" for note in list(job.notes)[-1:]]  # a login code, say
            parts += [
                (f"\n  {one_line(line)}", "$muted") for line in output_lines(job.output_tail)[-_OUTPUT_LINES:]
            ]
        self.set_text(*parts)

    def ask(self, job: Job, question: str, answer: Callable[[bool], None]) -> None:
        """Its notes so far are what the question is about."""
        body, no = "\n".join(job.notes), partial(answer, False)
        job.notes.clear()
        self.app.push_screen(
            ChoiceDialog(question, {"No": no, "Yes": partial(answer, True)}, body, cancel=no)
        )

    def succeeded(self, job: Job) -> None:
        notes = "\n".join(job.notes)
        if len(notes) > _TOAST_LENGTH:
            self.app.push_screen(ChoiceDialog(f"{job.title}: done", {}, notes))
        elif notes:
            self.notify(plain(notes), markup=False, timeout=8)

    def failed(self, job: Job, message: str) -> None:
        body = "\n".join([message, "", *job.notes, *output_lines(job.output_tail)[-30:]])
        self.app.push_screen(ChoiceDialog(f"{job.title} failed", {}, body))


class ApprovalBar(TextLine):
    def __init__(self, sandboxes: SandboxList, jobs: Jobs) -> None:
        super().__init__()
        self._sandboxes, self._jobs = sandboxes, jobs

    def _waiting(self) -> list[tuple[SandboxState, Question]]:
        return [
            (sandbox, question)
            for sandbox in self._sandboxes.by_id.values()
            for question in sandbox.approvals
        ]

    def redraw(self) -> None:
        if isinstance(dialog := self.app.screen, ApprovalDialog) and not dialog.still_waiting:
            dialog.close_with(lambda: self.notify("That request is no longer waiting."))
        if waiting := self._waiting():
            sandbox, question = waiting[0]
            more = f" (and {len(waiting) - 1} more)" if len(waiting) > 1 else ""
            self.set_text(
                ("F8 to answer: ", "bold"), f"{sandbox.name} wants to reach {one_line(question.domain)}{more}"
            )
        else:
            self.set_text()

    def ask(self) -> None:
        if waiting := self._waiting():
            self.app.push_screen(ApprovalDialog(*waiting[0], self._jobs))

    on_click = ask


class ApprovalDialog(ChoiceDialog):
    """About one request for good: another that arrives meanwhile cannot take its place."""

    def __init__(self, sandbox: SandboxState, question: Question, jobs: Jobs) -> None:
        from sandcastle.api import approvals

        def answer(choice: "Choice") -> None:
            if control := sandbox.connection.control:
                work = partial(approvals.answer, sandbox.connection.record, control, question, choice)
                jobs.start(f"Answering {sandbox.name}", work)

        self._sandbox, self._question = sandbox, question
        offered = approvals.choices_for(question)
        lines = [one_line(question.request, 1000), one_line(question.reason, 1000)]
        lines += [f"The rule to remember: {question.missing_rule}"] if question.missing_rule else []
        lines += [f"This decides {question.waiting} requests."] if question.waiting > 1 else []
        choices = {label: partial(answer, choice) for choice, label in _LABELS.items() if choice in offered}
        super().__init__(f"{sandbox.name} wants to reach {question.domain}", choices, "\n".join(lines))

    @property
    def still_waiting(self) -> bool:
        return any(each.id == self._question.id for each in self._sandbox.approvals)
