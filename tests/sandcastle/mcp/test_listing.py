import subprocess
from datetime import UTC, datetime

from sandcastle.mcp.call import Call, Job
from sandcastle.mcp.project import ServedProject
from sandcastle.mcp.tools.status import Costs, List
from sandcastle.state import records


def add_sandbox(name, on, tree):
    record = records.Record(
        id=name.encode().hex().ljust(12, "0"),
        name=name,
        created=datetime.now(UTC),
        repository=tree / ".git",
        working_tree=tree,
        branch=f"sc/{name}",
        base_commit="",
        placement=records.Placement(on=on),
        token="token",
    )
    records.add(record)


def test_a_sandbox_on_an_unknown_host_does_not_hide_the_others(tmp_path, monkeypatch):
    for variable in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    tree = tmp_path.resolve() / "project"
    subprocess.run(["git", "init", "-q", tree], check=True)
    add_sandbox("known", "local", tree)
    add_sandbox("odd", "toy", tree)
    add_sandbox("other", "local", tmp_path / "another project")

    for tool in (List(), Costs()):
        call = Call(Job(project=ServedProject.at(tree), tool="", arguments={}), lambda _: None)
        assert [each.name for each in tool.run(call).sandboxes] == ["known"]
        [note] = call.notes
        assert note.startswith("odd (project) cannot be listed: 'toy' is not a host")
