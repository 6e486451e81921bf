"""Jobs: their progress while they run, their questions, and how they end."""

from collections.abc import Callable
from functools import partial

from sandcastle.tui.drawing.lines import one_line, output_lines, plain
from sandcastle.tui.state.jobs import Job
from sandcastle.tui.views.base import Line
from sandcastle.tui.views.dialogs import Choose

_OUTPUT_LINES = 3
_TOAST_LENGTH = 400


class Progress(Line):
    def redraw(self, active: list[Job]) -> None:
        parts: list[str | tuple[str, str]] = []
        for job in active:
            doing = f": {one_line(job.doing)}" if job.doing not in ("", job.title) else ""
            parts += ["\n" * bool(parts), (f"● {one_line(job.title)}", "bold $accent"), f"{doing}…"]
            parts += [f"\n  {plain(note)}" for note in list(job.notes)[-1:]]  # a login code, say
            parts += [(f"\n  {one_line(line)}", "$muted") for line in output_lines(job.said)[-_OUTPUT_LINES:]]
        self.say(*parts)

    def ask(self, job: Job, question: str, answer: Callable[[bool], None]) -> None:
        """Its notes so far are what the question is about."""
        body, no = "\n".join(job.notes), partial(answer, False)
        job.notes.clear()
        self.app.push_screen(Choose(question, {"No": no, "Yes": partial(answer, True)}, body, cancel=no))

    def succeeded(self, job: Job) -> None:
        notes = "\n".join(job.notes)
        if len(notes) > _TOAST_LENGTH:
            self.app.push_screen(Choose(f"{job.title}: done", {}, notes))
        elif notes:
            self.notify(plain(notes), markup=False, timeout=8)

    def failed(self, job: Job, message: str) -> None:
        body = "\n".join([message, "", *job.notes, *output_lines(job.said)[-30:]])
        self.app.push_screen(Choose(f"{job.title} failed", {}, body))
