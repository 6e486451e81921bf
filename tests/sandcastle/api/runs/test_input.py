"""What is refused before any sandbox is made, and how scripts are read."""

import json
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from host_agent.api.sandbox import MAX_SCRIPT
from sandcastle import Sandbox, SandcastleError, run
from sandcastle.api.runs.scripts import Script, script_from
from sandcastle.cli.run_view import seconds_in


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.py", b"\xef\xbb\xbfx\r\ny\r\n", Script("a.py", "python", b"x\ny\n")),
        ("a.sh", b"x\ry\r", Script("a.sh", "shell", b"x\ny\n")),
        ("a.sh", b"x\r\n'\r'\n", Script("a.sh", "shell", b"x\n'\r'\n")),
        ("../My $(job).v2.TS", b"x", Script("My___job__v2.ts", "typescript", b"x")),
        ("job", b"#!/usr/bin/env python3\n", Script("job.py", "python", b"#!/usr/bin/env python3\n")),
        ("job.txt", b"#!/bin/sh -e\r\n", Script("job.sh", "shell", b"#!/bin/sh -e\n")),
    ],
)
def test_a_script_is_read_as_it_was_meant(name, content, expected):
    assert script_from(name, content) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.rb", b"#!/usr/bin/ruby\n", "End its name in"),
        ("a.py", "print(1)".encode("utf-16"), "UTF-16"),
        ("a.sh", b"\r\n", "is empty"),
        pytest.param("a.py", b"#" * (MAX_SCRIPT + 1), "at most 8 MB", id="large"),
    ],
)
def test_a_script_that_cannot_run_is_refused(name, content, cause):
    with pytest.raises(SandcastleError, match=cause):
        script_from(name, content)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"argv": "ls -l"}, "list of strings"),
        ({"argv": ["cat", Path("a")]}, "list of strings"),
        ({"argv": []}, "Say what to run"),
        ({"argv": ["env"], "env": {"PORT": 3000}}, "must be strings"),
        ({"argv": ["cat"], "stdin": "text"}, "as bytes"),
    ],
)
def test_a_programs_mistake_is_named_before_anything_starts(given, cause, tmp_path, monkeypatch):
    with pytest.raises(SandcastleError, match=cause):
        run(**given, repo=tmp_path / "absent")
    monkeypatch.setattr(Sandbox, "_record", None)  # so that going on to start the command would crash
    with pytest.raises(SandcastleError, match=cause):
        Sandbox(MagicMock(), MagicMock()).exec(**given)


def test_time_outs():
    assert list(map(seconds_in, [None, "off", "90", "0.5", "1m30s"])) == [None, None, 90, 0.5, 90]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "Say what to run"),
        ("run --script missing.py", "missing.py cannot be read"),
        ("run --output README.md/results -- true", "README.md is not a folder"),
        ("run --output= -- true", "name is empty"),
        ("run --session ../up -- true", "cannot be a session's name"),
        ("run --timeout soon -- true", "not a length of time"),
        ("run --template none -- true", "no template named none"),
        ("run --list --session none", "no session named none"),
        ("-s box run -- true", "sc exec -s box"),
    ],
)
def test_bad_input_names_its_cause_and_makes_nothing(offline_laptop, arguments, cause):
    result = offline_laptop.sc(*arguments.split(), check=False)
    assert result.returncode == 125 and cause in result.stderr
    assert not list(offline_laptop.home.glob(".local/state/sandcastle/sandboxes/*"))


def test_with_no_repository_there_is_nothing_to_start_from(offline_laptop):
    home = offline_laptop.home
    assert "need a repository" in offline_laptop.refused("run", "--dirty", "--", "true", cwd=home)
    assert json.loads(offline_laptop.sc("run", "--list", "--json", cwd=home).stdout) == []
