"""A machine of the user's own, which they can already reach with `ssh`."""

from contextlib import contextmanager

from tests.lab.machine import booted, disk_with


@contextmanager
def running_ssh_host(folder, world):
    with booted(folder, world, disk_with(world, "bubblewrap", "git", "python3-venv", "tmux")) as machine:
        machine.start_sshd()
        yield machine


def give_access(laptop, machine):
    """Returns the address for `--on`."""
    folder = laptop.home / ".ssh"
    folder.mkdir(mode=0o700)
    laptop.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "id_ed25519")
    key = (folder / "id_ed25519.pub").read_text()
    machine.run("su admin -c 'mkdir -p ~/.ssh; cat >> ~/.ssh/authorized_keys'", stdin=key)
    (folder / "known_hosts").write_text(
        f"{machine.address} {machine.run('cat /etc/ssh/ssh_host_ed25519_key.pub')}"
    )
    return f"ssh://admin@{machine.address}"
