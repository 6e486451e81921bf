"""However a run ends, its sandbox goes."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab.stopping import SLOW_TO_STOP, end_the_lease
from tests.lab.waiting import wait_until

STUBBORN = 'trap "echo told > $SC_OUTPUT/told" INT TERM; echo ready; while :; do sleep 1 & wait; done'
STUBBORN = f"echo early > $SC_OUTPUT/early; {STUBBORN}"
STOPPED_WHILE_READ = """
import sandcastle
from sandcastle.api.runs import outputs

def stop_and_fetch(control, *what, fetch=outputs._fetch):
    outputs._fetch = fetch
    control.host.ask_host_agent("down", sandcastle.Reporter())
    return fetch(control, *what)

outputs._fetch = stop_and_fetch
result = sandcastle.run(["sh", "-c", "echo whole > $SC_OUTPUT/result"], output="out")
print(result.exit_code, result.left_out)
"""


def left_behind(laptop):
    state = laptop.home / ".local/state/sandcastle"
    return [*state.glob("hosted/*"), *state.glob("sandboxes/*.json")]


def history_of(laptop, record):
    return laptop.home / ".local/state/sandcastle/history" / record["id"]


@contextlib.contextmanager
def stubborn_run(laptop, *flags):
    arguments = ("run", "--output", "out", *flags, "--", "sh", "-c", STUBBORN)
    with laptop.spawn(*arguments, start_new_session=True) as sc:
        try:
            assert sc.stdout.readline() == "ready\n", sc.stderr.read()
            yield sc
        finally:
            sc.kill()


def guard_of(sandbox_id):
    """By the id of this test's own sandbox."""
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if file.read_bytes().endswith(f"runs.guard\0{sandbox_id}\0".encode()):
                return int(file.parent.name)
    return None


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["interrupted", "terminated"])
def test_a_signal_is_passed_on_and_then_the_sandbox_goes(laptop, how):
    with stubborn_run(laptop) as sc:
        os.killpg(sc.pid, how)
        assert sc.wait() == 128 + how
        assert "What it had written is in" in sc.stderr.read()
    assert (laptop.repo / "out/told").exists() and not left_behind(laptop)


@pytest.mark.parametrize("stage", ["set-up", "command"])
def test_the_lease_can_end_it_at_any_stage(laptop, stage):
    script = f"{SLOW_TO_STOP}; touch ~/output/early; echo ready; sleep 1000"
    laptop.write(".sc/setup.sh", script if stage == "set-up" else "")
    with laptop.spawn("run", "-y", "--output", "out", "--", "sh", "-c", script) as sc:
        assert "ready\n" in (sc.stderr if stage == "set-up" else sc.stdout)
        end_the_lease(laptop)
        assert sc.wait() == 124 and "--ttl" in sc.stderr.read()
    returned = sorted(file.name for file in laptop.repo.glob("out/*"))
    assert returned == (["early", "last"] if stage == "command" else [])
    assert not left_behind(laptop)


def test_files_come_back_from_a_sandbox_that_stops_while_they_are_read(laptop):
    assert laptop.run(sys.executable, "-c", STOPPED_WHILE_READ).stdout == "0 []\n"
    assert (laptop.repo / "out/result").read_text() == "whole\n" and not left_behind(laptop)


def test_the_guard_removes_it_after_a_kill(laptop):
    with stubborn_run(laptop, "--session", "notes") as sc:
        [record] = laptop.records()
        os.killpg(sc.pid, signal.SIGKILL)
    wait_until(lambda: not left_behind(laptop) and not guard_of(record["id"]), "its removal")
    assert (laptop.home / ".local/state/sandcastle/history" / record["id"] / "audit.jsonl").exists()
    assert (laptop.repo / "out/early").read_text() == "early\n"
    [spending] = laptop.home.glob(".local/state/sandcastle/**/notes/session.json")
    assert [run["files"] for run in json.loads(spending.read_text())["runs"]] == [["early"]]


def test_a_kill_during_the_start_leaves_nothing(laptop):
    with laptop.spawn("run", "--", "sleep", "1000") as sc:
        [record] = wait_until(laptop.records, "its record")
        wait_until(lambda: list(laptop.home.glob(".local/state/sandcastle/hosted/*")), "the host to begin")
        sc.kill()
    wait_until(lambda: not left_behind(laptop) and not guard_of(record["id"]), "its removal")


def test_a_start_that_has_outlived_its_sc_makes_nothing(laptop):
    reader, writer = os.pipe()
    os.close(reader)
    launch = json.dumps({"name": "late", "token": "made-up"}).encode()
    command = [sys.executable, "-m", "host_agent", "up", "0123456789ab"]
    result = subprocess.run(command, input=launch, stdout=writer, stderr=subprocess.PIPE, env=laptop.env)
    os.close(writer)
    assert b"interrupted" in result.stderr and not left_behind(laptop)


@pytest.mark.parametrize("later", ["gc", "a run that times out"])
def test_a_later_command_removes_it_if_the_guard_died_too(laptop, later):
    with stubborn_run(laptop):
        [record] = laptop.records()
        assert json.loads(laptop.sc("gc", "--json").stdout) == []
        os.kill(guard_of(record["id"]), signal.SIGKILL)
    assert [each["name"] for each in laptop.sandboxes()] == [record["name"]]
    laptop.write("out/early", "from a later run")
    if later == "gc":
        assert "its run on local was interrupted" in laptop.sc("gc", "-y").stdout
    else:
        result = laptop.sc("run", "--timeout", "0.5", "--", "sleep", "1000", check=False)
        assert result.returncode == 124 and "--timeout" in result.stderr
        assert all(each["name"] == record["name"] for each in laptop.records())
    wait_until(lambda: not left_behind(laptop), "its removal")
    assert (laptop.repo / "out/early").read_text() == "from a later run"
    assert (history_of(laptop, record) / "files/home/agent/output/early").read_text() == "early\n"


def test_neither_a_failed_set_up_nor_a_wrecked_clone_keeps_it(laptop):
    assert "1 file: new" in laptop.sc("run", "--", "sh", "-c", "rm -rf .git; echo new > new").stderr
    laptop.write(".sc/setup.sh", "exit 9\n")
    laptop.sc("policy", "apply")
    result = laptop.sc("run", "--", "echo", "ran", check=False)
    assert (result.returncode, result.stdout) == (125, "") and "code 9, so nothing was run" in result.stderr
    assert not left_behind(laptop)


def test_a_locked_folder_and_a_killed_command_lose_nothing(laptop):
    script = """
        echo w > w; git add w; git commit -qm W; mkdir d; echo d > d/file
        echo out > $SC_OUTPUT/result; chmod 0 d/file d $SC_OUTPUT/result $SC_OUTPUT; kill -KILL $$
    """
    result = laptop.sc("run", "--branch", "job", "--output", "out", "--", "sh", "-c", script, check=False)
    assert result.returncode == 137 and not left_behind(laptop)
    assert laptop.git("show", "job:w") == "w" and (laptop.repo / "out/result").read_text() == "out\n"
    [ref] = laptop.git("for-each-ref", "--format=%(refname)", "refs/sandcastle").split()
    assert laptop.git("show", f"{ref}:d/file") == "d"
    assert not list(laptop.home.glob(".local/state/sandcastle/history/*/files"))


def test_work_that_cannot_be_saved_keeps_it_until_it_can_be(laptop):
    script = "git commit -qm Precious --allow-empty; truncate -s 1T ~/huge"
    result = laptop.sc("run", "-y", "--branch", "job", "--", "sh", "-c", script, check=False)
    assert result.returncode == 125 and "stopped, and kept" in result.stderr
    [record] = laptop.records()
    wait_until(lambda: not guard_of(record["id"]), "the guard to finish")
    assert [each["state"] for each in laptop.sandboxes()] == ["stopped"]
    assert laptop.git("log", "-1", "--format=%s", "job") == "Precious"
    laptop.start(record["name"])
    laptop.inside("truncate -s 1 ~/huge", sandbox=record["name"])
    laptop.sc("rm", record["name"])
    assert (history_of(laptop, record) / "files/home/agent/huge").exists() and not left_behind(laptop)


def test_a_run_with_no_clone_that_its_lease_stops_is_saved_too(laptop):
    script = """
        mkdir -p ~/.claude/projects; echo said > ~/.claude/projects/talk.jsonl; echo note > note
        git init -q /tmp/made; git -C /tmp/made commit -qm Made --allow-empty; echo ready; sleep 1000
    """
    laptop.repo = laptop.home
    with laptop.spawn("run", "--", "sh", "-c", script) as sc:
        assert sc.stdout.readline() == "ready\n"
        [record] = laptop.records()
        end_the_lease(laptop)
        assert sc.wait() == 124
    history = history_of(laptop, record)
    assert laptop.run("tar", "-xOf", history / "transcripts.tar.gz").stdout == "said\n"
    assert (history / "files/workspace/note").read_text() == "note\n"
    laptop.git("clone", "-q", history / "work.bundle", "made")
    assert laptop.git("-C", "made", "log", "--format=%s") == "Made" and not left_behind(laptop)


def test_a_kill_leaves_no_ec2_host(warm_ec2_laptop):
    laptop = warm_ec2_laptop
    with stubborn_run(laptop, "--on", "ec2") as sc:
        [record] = laptop.records()
        assert len(laptop.cloud.living()) == 1
        os.killpg(sc.pid, signal.SIGKILL)
    wait_until(lambda: not laptop.records() and not guard_of(record["id"]), "its removal", 180)
    assert not laptop.cloud.living() and laptop.sandboxes() == []
