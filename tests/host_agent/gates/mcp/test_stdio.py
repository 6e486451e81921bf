import os
from pathlib import Path

from tests.lab.agents import crash_host_agent
from tests.lab.mcp_by_hand import STDIO, call
from tests.lab.mcp_servers import NOTES, NOTES_CONFIG
from tests.lab.waiting import wait_until

URL = f"{STDIO}/notes"
KEY = "wiki_OnlyForNotes4827"
_ANY_ENVIRONMENT = "cat /proc/*/environ /run/sandcastle/agents/* 2>/dev/null | tr '\\0' '\\n'"


class Inside:
    def __init__(self, laptop):
        self.run = laptop.inside

    def notes(self, script):
        return call(self, URL, "shell", script=script).rpartition(" [sc:")[0]


def processes_named(word):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [file.parent.name] * (word.encode() in file.read_bytes())
        except OSError:
            continue
    return found


def test_a_server_has_a_sandbox_of_its_own_that_lives_and_dies_with_its_parent(each_runtime, tracker, world):
    laptop, inside = each_runtime, Inside(each_runtime)
    marker = f"notes-of-{laptop.kind}"
    laptop.write(".sc/config.toml", NOTES_CONFIG.replace("python notes.py", f"python notes.py {marker}"))
    laptop.write(".sc/notes.py", NOTES)
    laptop.sc("secret", "set", "notes/WIKI_KEY", "--domain", "wiki.test", stdin=KEY)
    laptop.sc("policy", "apply")
    laptop.sc("secret", "set", "AGENT_KEY", "--domain", "allowed.test", stdin="only-for-the-agent")

    assert inside.notes("echo kept > private; ls") == "notes.py\nprivate\npython"
    assert "private" not in laptop.inside("ls") and marker not in laptop.inside("cat /proc/*/cmdline || true")
    assert "WIKI_KEY" not in laptop.inside(f"env; {_ANY_ENVIRONMENT}")
    assert "AGENT_KEY" not in (environment := inside.notes("env")) and KEY not in environment

    inside.notes('curl -H "x-key: $WIKI_KEY" https://wiki.test/page')
    assert "not on the allowlist" in laptop.inside("curl -s https://wiki.test/page")
    assert [seen.headers["x-key"] for seen in world.seen("wiki.test")] == [KEY]
    assert "own `rules` would need `allowed.test`" in inside.notes("curl -s https://allowed.test")
    assert "refused" in inside.notes("curl -s https://api.github.com")
    assert not world.seen("allowed.test") + world.seen("api.github.com")
    traffic = [(r["domain"], r["verdict"]) for r in laptop.log() if r.get("from_server") == "notes"]
    assert {("wiki.test", "allow"), ("allowed.test", "deny")} <= set(traffic)

    assert processes_named(marker)
    laptop.sc("stop", "box")
    assert not processes_named(marker)
    assert not list(Path(f"/dev/shm/sandcastle-{os.getuid()}").glob(f"{laptop.records()[0]['id']}/*/notes"))
    laptop.start("box")
    assert inside.notes("cat private") == "kept"
    assert len(world.seen("sdk.test")) == 1

    config = (laptop.repo / ".sc/config.toml").read_text()
    laptop.write(".sc/config.toml", config.replace("mcp_servers.notes", "mcp_servers.jottings"))
    laptop.sc("policy", "apply")
    assert not list(laptop.home.glob(".local/state/sandcastle/hosted/*/tool-servers/notes"))
    assert call(inside, f"{STDIO}/jottings", "shell", script="ls").startswith("notes.py\npython")

    laptop.sc("rm", "box", "--force")
    assert not processes_named(marker) and not list(laptop.home.glob(".local/state/sandcastle/hosted/*"))
    if laptop.kind == "docker":
        assert "sandcastle-" not in laptop.run("sh", "-c", "docker ps -a; docker volume ls").stdout
    (laptop.repo / ".sc/config.toml").unlink()
    laptop.sc("policy", "apply")
    laptop.start("box")


def test_an_unlisted_tool_does_not_run_and_a_remote_server_is_closed_to_it(box, tracker, world):
    assert "not in the policy" in call(box, URL, "erase")
    assert "erased" not in call(box, URL, "shell", script="ls")
    assert "the MCP server tracker" in call(box, URL, "shell", script="curl -s https://tracker.test/mcp")
    assert not world.seen("tracker.test")


def test_a_server_comes_back_after_its_own_crash_and_the_host_agents(box):
    call(box, URL, "shell", script="echo kept > survivor")
    assert "ended without answering" in call(box, URL, "crash")
    assert [each["outcome"] for each in box.news() if each["kind"] == "tool_result"] == ["empty", "aborted"]
    assert call(box, URL, "shell", script="cat survivor").startswith("kept")
    crash_host_agent(box.laptop)
    assert call(box, URL, "shell", script="cat survivor").startswith("kept")


def test_why_a_server_did_not_start_is_told_to_the_user_and_not_to_the_agent(box):
    laptop, before = box.laptop, (box.laptop.repo / ".sc/config.toml").read_text()
    broken = '[mcp_servers.broken]\ncommand = "sh -c \'echo no database >&2\'"\ndefault = "allow"\n'
    laptop.write(".sc/config.toml", before + broken)
    laptop.sc("policy", "apply")
    told = call(box, f"{STDIO}/broken", "any")
    assert "could not start" in told and "no database" not in told
    wait_until(lambda: "It said: no database" in laptop.sc("log").stdout, "the cause")
    laptop.write(".sc/config.toml", before)
    laptop.sc("policy", "apply")
    assert "no stdio MCP server" in box.run(f"curl -s {STDIO}/broken")
