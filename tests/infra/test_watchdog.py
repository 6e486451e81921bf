"""The watchdog runs here against scratch folders, with every command that it would run only recorded."""

import importlib.util
from types import SimpleNamespace

import pytest

from host_agent.gates.mcp.server_layout import ServerLayout
from host_agent.store.layout import Layout
from host_agent.util.files import SHIPPED


@pytest.fixture
def host(tmp_path):
    spec = importlib.util.spec_from_file_location("watchdog", SHIPPED / "infra/watchdog.py")
    watchdog = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(watchdog)
    commands, clock = [], SimpleNamespace(time=None)
    watchdog.subprocess = SimpleNamespace(
        run=lambda argv, **_: commands.append(" ".join(argv)), TimeoutExpired=OSError
    )
    watchdog.SHARED_MEMORY, watchdog.STATE_FOLDER, watchdog.time = tmp_path, tmp_path / "own", clock

    def at(seconds, **deadlines):
        for name, deadline in deadlines.items():
            (tmp_path / "sandcastle-1000" / name).mkdir(parents=True)
            (tmp_path / "sandcastle-1000" / name / "deadline").write_text(str(deadline))
        clock.time = lambda: seconds
        commands.clear()
        watchdog.main()
        return commands

    return at


def test_a_host_that_nobody_ever_reaches_powers_off(host):
    assert host(30) == host(600) == []
    assert host(660) == ["systemctl poweroff"]


def test_a_host_whose_set_up_failed_powers_off(host):
    assert host(30, a=1830) == host(1860) == []
    assert host(1900) == ["docker stop -t 10 sandcastle-a"]
    assert host(1930) == ["systemctl poweroff"]


def test_one_live_sandbox_keeps_the_host_on_and_saves_no_other(host):
    assert host(5000, late="junk", live=9000) == ["docker stop -t 10 sandcastle-late"]
    assert host(8000) == []


def test_an_overdue_sandbox_keeps_no_credential_and_no_stdio_server(host, tmp_path, monkeypatch):
    folder = tmp_path / "sandcastle-1000/0123456789ab"
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(Layout, "volatile", folder)
    sandbox = Layout(folder.name)
    server = ServerLayout(sandbox, "notes")
    server.volatile.mkdir(parents=True)
    for file in (sandbox.secrets, sandbox.settings, sandbox.aws_loans, server.secrets, folder / "deadline"):
        file.write_text("0")
    assert host(5000) == [f"docker stop -t 10 sandcastle-{sandbox.id} sandcastle-{server.id}"]
    assert not list(folder.iterdir())
