import contextlib
import re
from unittest import mock

import pytest

from sandcastle.api.sandbox import Sandbox
from sandcastle.base.errors import SandcastleError
from sandcastle.cli.commands.lifecycle import rm


@pytest.mark.parametrize("fails", [False, True])
def test_rm_gives_a_steps_results_after_its_line(monkeypatch, capsys, fails):
    def remove(reporter):
        with reporter.step("Saving"):
            reporter.note("Log kept.")
            with reporter.step("Fetching"):
                reporter.note("Branch kept.")
            if fails:
                raise SandcastleError("no room")
        reporter.note("Ignored files go.")

    monkeypatch.setattr(Sandbox, "get", lambda _, reporter: mock.Mock(remove=lambda **_: remove(reporter)))
    with contextlib.suppress(SandcastleError):
        rm()
    lines = re.sub(r" \(.* s\)", "", capsys.readouterr().err).splitlines()
    begun, results = ["  Saving ...", "  Fetching ...", "✓ Fetching"], ["Log kept.", "Branch kept."]
    assert lines == begun + (results if fails else ["✓ Saving", *results, "Ignored files go."])


def test_a_table_comes_before_the_notes_under_it_in_a_shared_pipe(offline_laptop):
    script = "from sandcastle.base.text import *; show_table([['row']]); say('note')"
    result = offline_laptop.run("sh", "-c", '"$0" -c "$1" 2>&1', offline_laptop.command[0], script)
    assert result.stdout == "row\nnote\n"
