import json
import re

import pytest
from mcp.shared.exceptions import MCPError

from sandcastle.version import VERSION
from tests.lab.sc_mcp import ERAS, connected
from tests.lab.supplies import CHECKOUT

READ_ONLY = "prime list status costs templates resume wait diff ports log approvals"
DESTRUCTIVE = "exec run_script prompt stop remove"


@pytest.mark.parametrize("era", ERAS)
def test_every_tool_is_typed_hinted_and_described(offline_laptop, era):
    with connected(offline_laptop, era=era) as call:
        tools, primed = call.tools(), call("prime")
    assert {name for name in tools if tools[name].annotations.read_only_hint} == set(READ_ONLY.split())
    assert {name for name in tools if tools[name].annotations.destructive_hint} == set(DESTRUCTIVE.split())
    assert (primed["version"], primed["project"]) == (VERSION, str(offline_laptop.repo))
    table = re.findall(r"^\| (`.*?) \|.*\|(.*)\|$", (CHECKOUT / "docs/mcp-server.md").read_text(), re.M)
    documented = {name: hint.strip() for names, hint in table for name in re.findall(r"\w+", names)}
    for name, tool in tools.items():
        hint = "read-only" * (name in READ_ONLY.split()) + "destructive" * (name in DESTRUCTIVE.split())
        assert documented.pop(name) == hint
        assert name in ("prime", "extend") or f"`{name}`" in primed["guide"]
        assert tool.description and {"notes", "links"} < tool.output_schema["properties"].keys()
    assert not documented


def test_bad_arguments_are_named(offline_laptop):
    with connected(offline_laptop) as call:
        said = call.refused("remove", sandbox="box", confirm=True)
        assert said == "There is no argument `confirm`. This tool takes: sandbox."
        assert "`timeout_seconds`" in call.refused("exec", sandbox="box", command="ls", timeout_seconds="5")
        assert "no sandbox named box. The `start` tool" in call.refused("status", sandbox="box")
        assert "cannot be a session's name" in call.refused("create_session", session="../up")
        with pytest.raises(MCPError, match="no tool 'allow'"):
            call.refused("allow", rule="example.com")


def test_stdout_holds_only_the_protocol_and_the_server_ends_with_its_input(offline_laptop):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    with offline_laptop.spawn("mcp", "--project", str(offline_laptop.repo)) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "sandcastle"
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params={"name": "list"})
        assert json.loads(server.stdout.readline())["result"]["structuredContent"]["sandboxes"] == []
        assert server.communicate() == ("", "") and server.returncode == 0


def test_a_folder_with_no_repository_has_only_scripts_and_sessions(offline_laptop):
    with connected(offline_laptop, cwd=offline_laptop.home) as call:
        call("create_session", session="audit")
        assert call("list")["sessions"] == ["audit"]
        assert "sc mcp --project DIR" in call.refused("status", sandbox="box")
    with connected(offline_laptop) as call:
        assert "no session named audit" in call.refused("resume", session="audit")


def test_a_git_folder_that_is_pointed_at_another_project_is_refused(offline_laptop):
    laptop, other = offline_laptop, offline_laptop.folder / "other"
    laptop.git("clone", ".", str(other))
    laptop.git("worktree", "add", "../second")
    with connected(laptop, cwd=laptop.folder / "second") as call:
        assert call("list")["sandboxes"] == []
        (laptop.folder / "second/.git").write_text(f"gitdir: {other}/.git\n")
        assert "not the one that this server started with" in call.refused("list")
    assert "no folder" in laptop.refused("mcp", "--project", "${workspaceFolder}")
    assert "does not know this folder" in laptop.refused("mcp", "--project", "../second")


def test_a_submodule_is_a_project(offline_laptop):
    laptop = offline_laptop
    laptop.git("clone", ".", "../library")
    laptop.git("-c", "protocol.file.allow=always", "submodule", "add", "../library")
    assert laptop.sc("mcp", "--project", "library").stdout == ""
