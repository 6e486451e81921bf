import os
import signal

import pexpect
import pytest

from tests.lab.terminal import Terminal
from tests.lab.tunnel_service import API, RELAY, UPDATES, TunnelService
from tests.lab.waiting import wait_until

LOGIN = '-H "Authorization: github $SC_VSCODE_TUNNEL_TOKEN"'


@pytest.fixture
def service(world):
    return TunnelService(world)


def status(laptop, request):
    return laptop.inside(f"curl -s -o /dev/null -w '%{{http_code}}' {request} || true")


def test_a_tunnel_from_licence_to_removal(laptop, world, service):
    (programs := laptop.folder / "bin").mkdir()
    (programs / "code").write_text(f'#!/bin/sh\necho "$@" > {laptop.folder}/opened\n')
    (programs / "code").chmod(0o755)
    laptop.env["PATH"] = f"{programs}:{laptop.env['PATH']}"
    laptop.start("a-sandbox-with-a-long-name")
    assert "--accept-license" in laptop.refused("-y", "code")
    assert not world.seen(UPDATES)

    command = [*laptop.command[1:], "code"]
    terminal = Terminal(laptop.command[0], command, cwd=laptop.repo, env=laptop.env, timeout=120)
    terminal.expect("A tunnel opens this sandbox.*Accept the VS Code Server licence.*y/N")
    terminal.sendline("y")
    terminal.expect("open https://github.com/login/device and enter the code AB12-CD34")
    service.code_entered = True
    terminal.expect(r"https://vscode.dev/tunnel/(a-sandbox-with-\w{4})/workspace")
    name = terminal.match[1].decode()
    terminal.expect(pexpect.EOF)
    [own] = service.hosted
    assert name in service.tunnels[own]["labels"]
    assert (laptop.folder / "opened").read_text() == f"--folder-uri vscode-remote://tunnel+{name}/workspace\n"

    everything = "env; grep -rahs '' /proc/*/environ /proc/*/cmdline ~ /tmp /run/sandcastle || true"
    readable = laptop.inside(everything, stdin=b"")
    assert b"gho_" in readable
    assert service.token.encode() not in readable + laptop.sc("log", "--json").stdout.encode()

    world.requests.clear()
    for request in (
        f"https://{API}/tunnels",
        f"https://{API}/tunnels/laptop-1?tokenScopes=host",
        f'https://{API}/tunnels/{own} -X PUT -d \'{{"labels": ["laptop"]}}\'',
        f"https://{RELAY}/api/v1/Client/Connect/laptop-1",
    ):
        assert status(laptop, f"{LOGIN} {request}") == "403"
    status(laptop, '-H "Authorization: token $SC_VSCODE_TUNNEL_TOKEN" https://api.github.com/user')
    assert not world.requests
    status(laptop, '-H "Authorization: token $SC_VSCODE_TUNNEL_TOKEN" https://api.github.com/user/orgs')
    assert service.token not in str(world.requests)
    assert status(laptop, f"{LOGIN} https://{API}/tunnels/{own}") == "200"

    laptop.sc("stop")
    wait_until(lambda: not service.hosted, "the relay to see the tunnel go")
    laptop.start("a-sandbox-with-a-long-name")
    wait_until(lambda: service.hosted == {own}, "the tunnel to come back")
    assert "unregistered" in laptop.sc("rm").stderr
    assert list(service.tunnels) == ["laptop-1"]


def test_a_tunnel_recovers_and_its_domains_are_open_only_while_it_runs(laptop, world, service):
    service.code_entered = True
    laptop.start("box")
    assert status(laptop, f"https://{UPDATES}/") == "403"
    assert not world.seen(UPDATES)
    link = laptop.sc("code", "--accept-license").stdout
    assert status(laptop, f"https://{UPDATES}/") == "200"
    assert RELAY in laptop.sc("policy", "show").stdout
    assert "enter the code" not in laptop.sc("code").stderr

    world.requests.clear()
    os.kill(laptop.host_pid("agent"), signal.SIGKILL)
    wait_until(lambda: world.seen(RELAY) and service.hosted, "the tunnel to come back")

    del service.tunnels[next(iter(service.hosted))]  # as after a month unused
    service.token = service.token.replace("Made", "Next")
    again = laptop.sc("code")
    assert (again.stdout, "enter the code" in again.stderr) == (link, True)
    wait_until(
        lambda: service.hosted == service.tunnels.keys() - {"laptop-1"}, "only the new one to be hosted"
    )

    laptop.sc("code", "--remove")
    assert list(service.tunnels) == ["laptop-1"]
    wait_until(lambda: not service.hosted, "the relay to see the tunnel go")
    world.requests.clear()
    assert [status(laptop, f"https://{domain}/") for domain in (API, RELAY, UPDATES)] == ["403"] * 3
    assert not world.requests

    laptop.sc("deny", RELAY)
    assert "The tunnel did not start" in laptop.refused("code")
    assert (list(service.tunnels), status(laptop, f"https://{UPDATES}/")) == (["laptop-1"], "403")
