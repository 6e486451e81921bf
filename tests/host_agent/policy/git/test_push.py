import contextlib

import pytest
from hypothesis import given, strategies

from host_agent.policy.git import push
from host_agent.policy.git.push import FLUSH, UnreadablePushError, judge_push, packet, read_push

OLD, NEW, NONE = b"1" * 40, b"2" * 40, b"0" * 40
OWN = b"%b %b refs/heads/sc/box" % (OLD, NEW)
MAIN = b"%b %b refs/heads/main" % (OLD, NEW)


def body(*lines):
    return b"".join(map(packet, lines)) + FLUSH + b"PACK"


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ([], "allow"),
        ([OWN + b"\0report-status"], "allow"),
        ([b"shallow " + OLD + b"\n", OWN + b"\n"], "allow"),
        ([b"%b %b refs/heads/sc/box" % (b"1" * 64, b"2" * 64)], "allow"),
        ([OWN, MAIN], "deny"),
        ([OWN + b"/more"], "deny"),
        ([OWN.replace(b"sc/", b"SC/")], "deny"),
        ([OWN.replace(b"heads", b"for")], "deny"),
        ([OWN.replace(NEW, NONE)], "deny"),
        ([OWN + b"\0 report-status push-options"], "deny"),
    ],
)
def test_only_its_own_branch_may_change(lines, verdict):
    assert judge_push(read_push(body(*lines)), "sc/box", owns_branch=True).verdict == verdict


def test_a_branch_that_it_did_not_make_needs_approval():
    assert judge_push(read_push(body(OWN)), "sc/box", owns_branch=False).verdict == "ask"
    assert judge_push(read_push(body(OWN.replace(OLD, NONE))), "sc/box", owns_branch=False).verdict == "allow"


@pytest.mark.parametrize(
    "data",
    [
        b"",
        packet(OWN),
        packet(OWN) + b"0001" + body(MAIN),
        b"0004" + body(MAIN),
        b"+" + body(OWN)[1:],
        body(b"push-cert\0report-status", MAIN),
        body(OWN, OWN + b"\0push-options"),
        body(OWN + b"\n" + MAIN),
        body(OWN + b" refs/heads/main"),
    ],
)
def test_what_git_would_not_send_is_unreadable(data):
    with pytest.raises(UnreadablePushError):
        read_push(data)


@given(strategies.integers(0, 200), strategies.binary(max_size=3), strategies.integers(0, 3))
def test_no_small_change_hides_an_update_of_main(at, inserted, removed):
    data = body(OWN, MAIN)
    data = data[:at] + inserted + data[at + removed :]
    with contextlib.suppress(UnreadablePushError):
        read = read_push(data)
        if judge_push(read, "sc/box", owns_branch=True).verdict == "allow":
            assert not any(line.startswith(MAIN) for line in push.packets(data))


@pytest.mark.parametrize(
    ("reply", "accepted"),
    [
        (packet(b"\1" + packet(b"unpack ok\n") + packet(b"ok refs/heads/sc/box\n") + FLUSH) + FLUSH, True),
        (packet(b"\1" + packet(b"ng refs/heads/sc/box exists\n") + FLUSH) + FLUSH, False),
        (packet(b"\2" + packet(b"ok refs/heads/sc/box\n") + FLUSH) + FLUSH, False),
    ],
)
def test_only_the_servers_own_report_makes_the_branch_the_sandboxs(reply, accepted):
    assert push.was_accepted(read_push(body(OWN + b"\0side-band-64k")), reply, "sc/box") == accepted


def test_thin_packs_are_withheld_however_the_list_of_refs_is_split():
    def refs(capabilities):
        lines = packet(OLD + b" refs/heads/a\0" + capabilities + b"\n") + packet(NEW + b" refs/heads/b\n")
        return packet(b"# service=git-receive-pack\n") + FLUSH + lines + FLUSH

    given, amended = refs(b"report-status"), refs(b"report-status no-thin")
    for size in range(len(given)):
        start = push.without_thin_packs(given[:size])
        assert start is None or start + given[size:] == amended
    assert push.without_thin_packs(given) == amended
    assert push.without_thin_packs(b"<html>") == b"<html>"
