import socket
import subprocess

import pexpect
import pytest

from tests.lab.laptop import Laptop
from tests.lab.ports import run_dev_server, send
from tests.lab.ssh_host import give_access
from tests.lab.terminal import Terminal
from tests.lab.waiting import wait_until

ALIAS = "box.shop.sc.internal"
OWN_CONFIG = "Host *\r\n  ForwardAgent yes\r\n  User me\r\n  StrictHostKeyChecking no"
AWKWARD = 'two\nlines, "quotes", a \\ and a %h'


@pytest.fixture(scope="module", params=[pytest.param(k, marks=pytest.mark.root) for k in ("docker", "ssh")])
def box(request, sealed_world, tmp_path_factory):
    """Under Docker, and under bubblewrap on another machine. The laptop's folder has an awkward name."""
    laptop = Laptop(tmp_path_factory.mktemp("editors") / "my 100% home", sealed_world)
    if request.param == "docker":
        laptop.env["DOCKER_HOST"] = request.getfixturevalue("docker_engine")
    else:
        laptop.configure(f'host = "{give_access(laptop, request.getfixturevalue("ssh_host"))}"')
    laptop.ssh_config = laptop.home / ".ssh/config"
    laptop.ssh_config.parent.mkdir(exist_ok=True)
    laptop.ssh_config.write_bytes(OWN_CONFIG.encode())
    # OpenSSH finds its config through the password file, and not through HOME.
    laptop.ssh = ["ssh", "-F", str(laptop.ssh_config)]
    laptop.write(".sc/allowlist.txt", "allowed.test\n")
    laptop.write(".sc/config.toml", f"[variables]\nAWKWARD = '''{AWKWARD}'''\n")
    laptop.start("box")
    assert laptop.sc("code", "--ssh").stdout == f"{ALIAS}\n"
    yield laptop
    laptop.sc("rm", "box", "--force")
    assert laptop.ssh_config.read_bytes() == OWN_CONFIG.encode()
    laptop.kill_daemon()
    laptop.clean_up()


def test_a_session_has_the_sandboxs_environment(box):
    script = 'whoami; printf "%s\\n" "$AWKWARD"; curl -fsS https://allowed.test | cut -c-23; cat; exit 7'
    result = box.run(*box.ssh, ALIAS, script, stdin="typed", check=False)
    expected = f'agent\n{AWKWARD}\n{{"site": "allowed.test"\ntyped'
    assert (result.returncode, result.stdout, result.stderr) == (7, expected, "")


def test_a_terminal_works(box):
    session = Terminal("ssh", [*box.ssh[1:], ALIAS], env=box.env, dimensions=(31, 99), timeout=60)
    session.sendline("stty size; command -v claude; exit")
    session.expect(r"31 99\s+/opt/sandcastle/bin/claude")
    session.expect(pexpect.EOF)


def test_scp_and_rsync_carry_files(box):
    box.write("blob", bytes(range(256)) * 20000)
    box.run("scp", *box.ssh[1:], "blob", f"{ALIAS}:/tmp/blob")
    if box.run(*box.ssh, ALIAS, "command -v rsync", check=False).stdout:  # bubblewrap has its host's programs
        box.run("rsync", "-e", f"ssh -F '{box.ssh_config}'", f"{ALIAS}:/tmp/blob", "back")
    else:
        box.run("scp", *box.ssh[1:], f"{ALIAS}:/tmp/blob", "back")
    assert (box.repo / "back").read_bytes() == (box.repo / "blob").read_bytes()


def test_an_editor_can_forward_a_port_in(box):
    run_dev_server(box, "box", 3000)
    command = [*box.ssh, "-L", "3900:localhost:3000", ALIAS, "echo ready; cat"]
    with subprocess.Popen(command, env=box.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        assert session.stdout.readline() == b"ready\n"
        assert send("http://localhost:3900").status == 200


def test_no_agent_or_credential_is_lent(box, tmp_path):
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(tmp_path / "agent"))
        agent.listen()
        agent.setblocking(False)
        ssh = ["env", f"SSH_AUTH_SOCK={tmp_path}/agent", *box.ssh]
        assert box.run(*ssh, "-A", ALIAS, 'echo "[$SSH_AUTH_SOCK]"').stdout == "[]\n"
        with pytest.raises(BlockingIOError):
            agent.accept()
    assert "forwardagent no\n" in box.run(*box.ssh, "-G", ALIAS).stdout
    assert '"git.terminalAuthentication": false' in box.inside(
        "cat ~/.vscode-server/data/Machine/settings.json"
    )

    config = box.ssh_config.read_bytes()
    box.ssh_config.write_bytes(config + b"\n  RemoteForward /tmp/S.gpg-agent /tmp/S.gpg-agent.extra\n")
    refused = box.run(*box.ssh, ALIAS, "true", check=False)
    box.ssh_config.write_bytes(config)
    assert (refused.returncode, "such as a GPG agent" in refused.stderr) == (255, True)


def test_another_host_key_is_refused_until_the_entry_is_made_again(box):
    box.inside("cd ~/.sandcastle-ssh; rm host_key; ssh-keygen -q -t ed25519 -N '' -f host_key; rm *.pub")
    assert "Host key verification failed" in box.run(*box.ssh, ALIAS, "true", check=False).stderr
    box.sc("code", "--ssh", "--remove")
    assert box.ssh_config.read_bytes() == OWN_CONFIG.encode()
    box.sc("code", "--ssh")
    box.run(*box.ssh, ALIAS, "true")
    wait_until(lambda: "sshd" not in box.inside("cat /proc/[0-9]*/comm || true"), "each sshd to end")
