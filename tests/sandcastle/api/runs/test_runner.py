"""`sc run`, with real sandboxes."""

import json
import os
import re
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


def test_a_session_is_resumed_with_its_files(laptop):
    """Its first run also commits and passes a limit, and its second streams, since each run is dear."""
    first = "git commit -qm Kept --allow-empty; cd $SC_OUTPUT; truncate -s 1T huge; echo one | tee kept todo"
    flags = ("--session", "audit", "--branch", "job", "--output", "out")
    result = laptop.sc("run", *flags, "--", "sh", "-c", first, check=False)
    assert result.returncode == 125 and "huge (past the limit" in result.stderr
    [kept] = laptop.sandboxes()
    laptop.sc("rm", kept["name"], "--force")
    assert sorted(each.name for each in (laptop.repo / "out").iterdir()) == ["kept", "todo"]
    assert laptop.git("log", "-1", "--format=%s", "job") == "Kept"

    second = "cd $SC_OUTPUT; cat kept; rm todo; read word; echo $word | tee more; exit 4"
    with laptop.spawn("run", "--session", "audit", "--", "sh", "-c", second) as sc:
        assert sc.stdout.readline() == "one\n"
        assert len(laptop.sandboxes()) == 1
        assert "has no sandbox" in laptop.refused("exec", "--", "true")
        assert sc.communicate("two\n")[0] == "two\n"

    [session] = json.loads(laptop.sc("run", "--list", "--json").stdout)
    assert [(each["exit_code"], each["files"]) for each in session["runs"]] == [
        (125, ["kept", "todo"]),
        (4, ["more"]),
    ]
    assert sorted(each.name for each in Path(session["folder"]).iterdir()) == ["kept", "more"]
    assert session["runs"][1]["name"] in laptop.sc("run", "--list", "--session", "audit").stdout
    assert json.loads(laptop.sc("run", "--list", "--json", cwd=laptop.home).stdout) == []
