"""Reads the ref updates that open a push, and judges them. See gitprotocol-pack(5)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from host_agent.policy.decision import Decision

FLUSH = b"0000"
_OBJECT = rb"[0-9a-f]{40}|[0-9a-f]{64}"
_UPDATE = re.compile(rb"(%b) (%b) ([^\x00-\x20\x7f]{1,900})" % (_OBJECT, _OBJECT))
_SHALLOW = re.compile(rb"shallow (?:%b)" % _OBJECT)
_SMALLEST_BAND = 995


class UnreadablePushError(ValueError):
    pass


@dataclass(frozen=True)
class Update:
    ref: bytes
    new: str
    creates: bool
    deletes: bool


@dataclass(frozen=True)
class Push:
    updates: list[Update]
    capabilities: bytes
    pack_offset: int


def packets(data: bytes) -> Iterator[bytes]:
    """Yields the pkt-lines before the first flush packet."""
    position = 0
    while (length := data[position : position + 4]) != FLUSH:
        size = int(length, 16) if re.fullmatch(rb"[0-9a-f]{4}", length) else 0
        if size <= 4 or position + size > len(data):
            raise UnreadablePushError("its list of updates is malformed or too long")
        yield data[position + 4 : position + size]
        position += size


def packet(payload: bytes) -> bytes:
    return b"%04x%b" % (len(payload) + 4, payload)


def read_push(start: bytes) -> Push:
    """Accepts only what git itself sends, since a server might read anything else differently."""
    updates: list[Update] = []
    capabilities = b""
    pack_offset = len(FLUSH)
    for payload in packets(start):
        pack_offset += len(payload) + 4
        line = payload.removesuffix(b"\n")
        if not updates:
            if _SHALLOW.fullmatch(line):
                continue
            line, _, capabilities = line.partition(b"\0")
        if line == b"push-cert":
            raise UnreadablePushError("it is signed; push with --no-signed")
        if not (match := _UPDATE.fullmatch(line)):
            raise UnreadablePushError("it holds a line that is not a ref update")
        old, new, ref = match.groups()
        updates.append(Update(ref, new.decode(), creates=not old.strip(b"0"), deletes=not new.strip(b"0")))
    return Push(updates, capabilities, pack_offset)


def without_thin_packs(advertisement: bytes) -> bytes | None:
    """Adds `no-thin` to the start of a host's list of refs. None if more of it is needed first.

    A thin pack holds deltas against objects that only the host has, which the gateway could not read.
    """
    position = 0
    for _ in range(4):  # the service's name, a flush and perhaps a version come first
        length = advertisement[position : position + 4]
        if len(length) < 4:
            return None
        if not re.fullmatch(rb"[0-9a-f]{4}", length):
            break
        end = position + max(4, int(length, 16))
        if end > len(advertisement):
            return None
        if b"\0" in (line := advertisement[position + 4 : end]):
            amended = packet(line.removesuffix(b"\n") + b" no-thin\n")
            return advertisement[:position] + amended + advertisement[end:]
        position = end
    return advertisement


def judge_push(push: Push, branch: str, *, owns_branch: bool) -> Decision:
    """`owns_branch`: the sandbox made the remote's branch, or was told to continue it."""
    for update in push.updates:
        if update.ref != f"refs/heads/{branch}".encode():
            other = update.ref.decode(errors="replace")[:200].removeprefix("refs/heads/")
            return Decision("deny", f"this sandbox may push only its own branch, {branch}, not {other}")
        if update.deletes:
            return Decision("deny", f"this sandbox may push {branch}, but not delete it")
    if b"push-options" in push.capabilities:
        return Decision("deny", "push options are refused, since some hosts merge on them")
    if not owns_branch and not all(update.creates for update in push.updates):
        return Decision("ask", f"{branch} is already on the remote, and this sandbox did not put it there")
    return Decision(
        "allow", f"{branch} is this sandbox's own branch" if push.updates else "it updates no ref"
    )


def refusal_report(push: Push, reason: str) -> bytes | None:
    """The reply that makes git print `reason` beside each ref. None if the client would not read one."""
    if b"report-status" not in push.capabilities:
        return None
    said = f"sandcastle: {reason}".encode()
    lines = [b"unpack ok\n", *(b"ng %b %b\n" % (update.ref, said) for update in push.updates)]
    report = b"".join(map(packet, lines)) + FLUSH
    if b"side-band" not in push.capabilities:
        return report
    pieces = (report[at : at + _SMALLEST_BAND] for at in range(0, len(report), _SMALLEST_BAND))
    return b"".join(packet(b"\1" + piece) for piece in pieces) + FLUSH


def was_accepted(push: Push, reply: bytes, branch: str) -> bool:
    try:
        if b"side-band" in push.capabilities:
            reply = b"".join(each[1:] for each in packets(reply) if each.startswith(b"\1"))
        return f"ok refs/heads/{branch}".encode() in (each.removesuffix(b"\n") for each in packets(reply))
    except UnreadablePushError:
        return False
