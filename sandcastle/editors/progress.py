import contextlib

from host_agent.api.base import Call
from host_agent.api.editors import Progress
from sandcastle.control import Control
from sandcastle.reporter import Reporter


def follow(control: Control, call: Call, reporter: Reporter) -> Progress:
    """Report a call's steps and notes, and return its last reply."""
    replies = control.stream(call, Progress)
    with contextlib.ExitStack() as step:
        while (progress := next(replies)).step or progress.note:
            if progress.note:
                reporter.note(progress.note)
            if progress.step:
                step.close()
                step.enter_context(reporter.step(progress.step))
    return progress
