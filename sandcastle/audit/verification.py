"""Finds the records of a log that were edited, removed, reordered or cut off."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from host_agent.util.audit_format import Link, follows, link_of, read_head
from sandcastle.audit import log_copy
from sandcastle.client.host import Host
from sandcastle.state.history import Label
from sandcastle.state.records import Record


@dataclass(frozen=True)
class Fault:
    record: int
    """The id of the first record that it concerns."""
    text: str


class Chain:
    """One pass over a log. `faults` is complete once `valid_lines` has been read to its end."""

    def __init__(self, lines: Iterable[bytes], head: Link | None, seen_before: Link | None = None) -> None:
        """`seen_before` is a link that was stored elsewhere. It reveals a chain that was rewritten."""
        self.faults: list[Fault] = []
        self.last = Link()
        self._lines = lines
        self._has_head = head is not None
        self._anchors = [link for link in (head, seen_before) if link]

    def valid_lines(self) -> Iterator[bytes]:
        runs = [[0, 0]]
        """Ranges of consecutive ids."""
        for number, line in enumerate(self._lines, 1):
            previous, link = self.last, link_of(line)
            if not link:
                self._fault(previous.id + 1, f"line {number} is not a record")
                continue
            self.last = link
            if link.id == previous.id + 1:
                runs[-1][1] = link.id
            else:
                runs.append([link.id, link.id])
            if link.id <= previous.id:
                self._fault(link.id, f"record {link.id} is out of order: it comes after record {previous.id}")
            elif link.id == previous.id + 1 and not follows(previous, line, link):
                self._fault(link.id, f"record {link.id} does not follow from those before it: it was edited")
            elif any(link.id == anchor.id and link != anchor for anchor in self._anchors):
                self._fault(link.id, f"record {link.id} is not as it was: it or an earlier one was rewritten")
            else:
                yield line
        self._find_missing(runs)

    def _fault(self, record: int, text: str) -> None:
        self.faults.append(Fault(record, text))

    def _find_missing(self, runs: list[list[int]]) -> None:
        reached = 0
        for first, last in sorted(runs):
            self._missing(reached + 1, first - 1, "missing")
            reached = max(reached, last)
        self._missing(reached + 1, max((link.id for link in self._anchors), default=0), "cut off the end")
        if reached and not self._has_head:
            self._fault(reached, f"its head file is missing, so records after {reached} may be too")

    def _missing(self, first: int, last: int, how: str) -> None:
        if first <= last:
            which = f"record {first} is" if first == last else f"records {first} to {last} are"
            self._fault(first, f"{which} {how}")

    def check(self) -> "Chain":
        for _ in self.valid_lines():
            pass
        return self


def copy_chain(sandbox: Record | Label) -> Chain:
    return Chain(log_copy.copied_lines(sandbox), read_head(log_copy.path_of(sandbox)))


def check_both(host: Host) -> dict[str, Chain]:
    """Check the host's log and the laptop's copy. If both pass, the copy is updated and checked again."""
    copy = copy_chain(host.record).check()
    seen_before = read_head(log_copy.path_of(host.record))
    head, lines = log_copy.from_host(host)
    original = Chain(lines, head, seen_before).check()
    if not copy.faults and not original.faults:
        log_copy.catch_up(host)
        copy = copy_chain(host.record).check()
    return {"host": original, "laptop": copy}
