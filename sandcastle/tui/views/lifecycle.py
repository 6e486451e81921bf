"""Making, starting, stopping, forking and removing sandboxes: the question first, then the job."""

from collections.abc import Callable

from sandcastle.api import lookup
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.reporter import Reporter
from sandcastle.tui.state.jobs import Jobs
from sandcastle.tui.state.sandbox import Box
from sandcastle.tui.state.sandbox_list import Fleet
from sandcastle.tui.views.dialogs import Choose, Dialog, Enter

_ANY_NAME = "A name, or nothing to have one made up"


class Lifecycle:
    def __init__(self, fleet: Fleet, jobs: Jobs, show: Callable[[Dialog], object]) -> None:
        self._fleet, self._jobs, self._show = fleet, jobs, show

    def create(self, box: Box | None) -> None:
        here = self._fleet.repository
        folder = here.working_tree if here else box.link.record.working_tree if box else None
        if not folder:
            self._show(Choose("This is not a git repository", {}, "Quit, and run `sc start` in one."))
            return

        def create(name: str) -> None:
            def make(reporter: Reporter) -> str:
                return lookup.find_record(
                    Sandbox.create(name or None, repo=folder, reporter=reporter).name, folder
                ).id

            self._jobs.begin(f"Starting {name or 'a sandbox'}", make, self._fleet.choose)

        self._show(Enter(f"A new sandbox of {folder.name}", create, "It starts from HEAD.", _ANY_NAME))

    def fork(self, box: Box) -> None:
        def fork(name: str) -> None:
            def make(reporter: Reporter) -> str:
                made = box.link.sandbox(reporter).fork(name or None)
                return lookup.find_record(made.name, box.link.record.working_tree).id

            self._jobs.begin(f"Forking {box.name}", make, self._fleet.choose)

        self._show(Enter(f"Fork {box.name}", fork, "The new sandbox gets its present files.", _ANY_NAME))

    def start(self, box: Box) -> None:
        self._act("Starting", box, Sandbox.start)

    def stop(self, box: Box) -> None:
        choices = {"Stop it": lambda: self._act("Stopping", box, Sandbox.stop)}
        body = "Its processes end. Its files and conversations stay."
        self._show(Choose(f"Stop {box.name}?", choices, body))

    def remove(self, box: Box) -> None:
        choices = {"Save its work and remove it": lambda: self._act("Removing", box, Sandbox.remove)}
        body = "Its commits, files and conversations are saved on this machine first."
        self._show(Choose(f"Remove {box.name}?", choices, body))

    def _act(self, verb: str, box: Box, act: Callable[[Sandbox], None]) -> None:
        link = box.link
        self._jobs.begin(
            f"{verb} {box.name}", lambda reporter: act(link.sandbox(reporter)), lambda _: link.doubt()
        )
