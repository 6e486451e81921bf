"""`sc run`, with real sandboxes."""

import json
import os
import re
import subprocess
from pathlib import Path

WORK = r"""
cat; echo '::progress 1/2 Half \033[2Jway'; echo warning >&2; ls -A
cd "$SC_OUTPUT"; mkdir deep; printf '\0\377' > deep/data; touch "$(printf 'caf\351')"
ln -s /etc/passwd link; mkfifo pipe
exit 3
"""
STATUS = "curl -s -o /dev/null -w '%{http_code} '"


def test_a_run_needs_no_repository_and_gives_back_only_its_result(laptop):
    command = ("run", "--output", "out", "--", "sh", "-c", WORK)
    result = laptop.sc(*command, stdin=b"in\xff\n", cwd=laptop.home, check=False)
    assert (result.returncode, result.stdout) == (3, b"in\xff\n"), result.stderr
    assert b"warning\n" in result.stderr and rb"[1/2] Half \x1b[2Jway" in result.stderr
    assert re.search(rb"Left behind: link .*, pipe ", result.stderr)
    assert sorted(each.name for each in (laptop.home / "out").iterdir()) == [os.fsdecode(b"caf\xe9"), "deep"]
    assert (laptop.home / "out/deep/data").read_bytes() == b"\0\xff"
    assert laptop.sandboxes() == []


def test_a_run_has_the_repositorys_policy_and_its_log_outlives_it(laptop, world):
    laptop.write(".sc/allowlist.txt", "allowed.test\n")
    laptop.write(".sc/setup.sh", "echo set up > ~/mark\n")
    laptop.sc("secret", "set", "TOKEN", "--domain", "allowed.test", stdin="made-up-token-0123456789")
    refs = laptop.git("for-each-ref")
    script = f'cat README.md ~/mark; {STATUS} -H "X-Key: $TOKEN" https://allowed.test/; {STATUS} https://other.test/'
    *events, result = map(
        json.loads, laptop.sc("run", "-y", "--json", "--", "sh", "-c", script).stdout.splitlines()
    )

    assert "".join(event["text"] for event in events) == "A shop.\nset up\n200 403 "
    assert world.seen("allowed.test")[0].headers["x-key"] == "made-up-token-0123456789"
    assert not world.seen("other.test")
    assert laptop.git("for-each-ref") == refs and laptop.sandboxes() == []
    saved = list(map(json.loads, Path(result["log"]).read_text().splitlines()))
    assert {("allowed.test", "allow"), ("other.test", "deny")} <= {(e["domain"], e["verdict"]) for e in saved}
    assert "other.test" in laptop.sc("log", "-s", result["name"], "--denied").stdout


def test_a_commit_is_saved_and_a_file_past_the_limit_fails_the_run(laptop):
    script = "git commit -qm Kept --allow-empty; cd $SC_OUTPUT; truncate -s 1T huge; echo 1 > small"
    result = laptop.sc("run", "--branch", "job", "--output", "out", "--", "sh", "-c", script, check=False)
    assert result.returncode == 125 and "huge (past the limit" in result.stderr
    assert [each.name for each in (laptop.repo / "out").iterdir()] == ["small"]
    assert laptop.git("log", "-1", "--format=%s", "job") == "Kept"


def test_a_session_is_resumed_with_its_files(laptop):
    def run(script):
        return laptop.sc(
            "run", "--session", "audit", "--", "sh", "-c", f"cd $SC_OUTPUT; {script}", check=False
        )

    run("echo one > kept; touch todo; exit 4")
    assert run("cat kept; rm todo; echo two > more").stdout == "one\n"
    [session] = json.loads(laptop.sc("run", "--list", "--json").stdout)
    assert [(each["exit_code"], each["files"]) for each in session["runs"]] == [
        (4, ["kept", "todo"]),
        (0, ["more"]),
    ]
    assert sorted(each.name for each in Path(session["folder"]).iterdir()) == ["kept", "more"]
    assert session["runs"][1]["name"] in laptop.sc("run", "--list", "--session", "audit").stdout
    assert json.loads(laptop.sc("run", "--list", "--json", cwd=laptop.home).stdout) == []


def test_a_run_goes_unnoticed_by_other_commands_and_streams(laptop):
    laptop.start("box")
    with laptop.spawn(
        "run", "--", "sh", "-c", "echo first; read word; echo $word", stderr=subprocess.DEVNULL
    ) as sc:
        assert sc.stdout.readline() == "first\n"
        assert len(laptop.sandboxes()) == 2
        assert laptop.inside("echo $SC_SANDBOX") == "box\n"
        assert sc.communicate("second\n")[0] == "second\n"
