import pytest

from sandcastle.client.daemon import Request, SshTarget
from sandcastle.hosts.ssh.links import Links
from tests.lab.ssh_host import give_access
from tests.lab.waiting import wait_until


@pytest.fixture
def run(laptop, ssh_host):
    """Starts a command, on one link to a real sshd."""
    give_access(laptop, ssh_host)
    target = SshTarget(
        host=ssh_host.address,
        user="admin",
        host_key=ssh_host.run("cat /etc/ssh/ssh_host_ed25519_key.pub"),
        key_file=laptop.home / ".ssh/id_ed25519",
    )
    links = Links()

    def run(command):
        channel = links.session(Request(target=target))
        channel.exec_command(command)
        return channel

    yield run
    links.close(target)


def test_an_end_of_input_that_is_sent_late_reaches_no_other_command(run):
    ended = run("read line")
    late = ended._send_eof()  # a thread has got this far, and lost the processor
    ended.eof_sent = False
    ended.sendall(b"\n")
    wait_until(lambda: ended.closed, "its close")

    def takes_its_number():
        following = run("cat")
        return following if following.remote_chanid == ended.remote_chanid else following.close()

    following = wait_until(takes_its_number, "sshd to free the number")
    ended.transport._send_user_message(late)
    following.sendall(b"all of the input")
    following.shutdown_write()
    assert following.makefile().read() == b"all of the input"


def test_a_command_that_ends_during_a_change_of_keys_does_not_stall_the_link(run, ssh_host):
    ssh_host.run("rm -f /tmp/end /tmp/speak")
    ending = run("until [ -e /tmp/end ]; do sleep 0.05; done")
    speaking = run("until [ -e /tmp/speak ]; do sleep 0.05; done; echo still read")
    may_send = ending.get_transport().clear_to_send
    may_send.clear()  # as it is from our offer of new keys until they are agreed
    ssh_host.run("touch /tmp/end")
    wait_until(lambda: ending.closed, "its close")
    ssh_host.run("touch /tmp/speak")
    assert speaking.makefile().read() == b"still read\n"
    may_send.set()
