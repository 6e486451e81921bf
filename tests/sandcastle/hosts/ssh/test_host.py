import os

import pytest

from tests.lab.fence import TOKEN
from tests.lab.ssh_host import give_access


@pytest.fixture
def address(laptop, ssh_host):
    return give_access(laptop, ssh_host)


def daemon_socket_mode(laptop):
    program = "from sandcastle.client.daemon import socket_path; print(socket_path())"
    path = laptop.run(laptop.command[0], "-c", program).stdout.strip()
    return os.stat(path).st_mode & 0o777  # noqa: PTH116


def test_a_host_key_that_is_unknown_or_changed_is_refused(laptop, ssh_host, address):
    known = laptop.home / ".ssh/known_hosts"
    known.write_text(f"{ssh_host.address} {(laptop.home / '.ssh/id_ed25519.pub').read_text()}")
    assert "different host key" in laptop.refused("start", "--on", address)
    known.unlink()
    assert "not in your known hosts" in laptop.refused("start", "--on", address)
    assert laptop.sandboxes() == []


def test_secrets_stay_off_its_disk_and_a_killed_daemon_loses_nothing(laptop, ssh_host, address, world):
    (laptop.home / ".ssh/config").write_text(f"Host beach\n  HostName {ssh_host.address}\n  User admin\n")
    laptop.sc("secret", "set", "TOKEN", "--domain", "a.test", stdin=TOKEN)
    laptop.start("--on", "ssh://beach")
    assert daemon_socket_mode(laptop) == 0o600
    assert laptop.kill_daemon()
    laptop.inside('curl --fail -H "X-Key: $TOKEN" https://a.test/')
    assert world.seen("a.test")[0].headers["x-key"] == TOKEN

    places = "/home /tmp /var/tmp /var/log /dev/shm /proc/[0-9]*/{cmdline,environ}"
    search = f"grep -rlsF -f /dev/stdin {places} || true"
    [holder] = ssh_host.run(search, stdin=TOKEN).split()
    assert ssh_host.run(f"stat -c %a {holder}; stat -fc %T {holder}").split() == ["600", "tmpfs"]
    laptop.sc("stop")
    assert ssh_host.run(search, stdin=TOKEN) == ""
    laptop.sc("rm")
