"""A report's content, whatever its form."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from sandcastle.audit.log_copy import Entry

FORMAT = 1
_RANGES_SHOWN = 6


@dataclass(slots=True)
class Evidence:
    """The records behind one line, and what they add up to."""

    ids: list[int] = field(default_factory=list)
    seconds: set[str] = field(default_factory=set)
    """When they were written, in UTC, as `2026-03-04T10:12:31`."""
    totals: Counter[str] = field(default_factory=Counter)

    def add(self, *entries: Entry, **amounts: int) -> Self:
        for entry in entries:
            self.ids.append(entry["id"])
            self.seconds.add(sys.intern(entry["time"][:19]))
        for name, amount in amounts.items():
            self.totals[name] += amount
        return self

    @classmethod
    def of_all(cls, parts: Iterable["Evidence"]) -> Self:
        whole = cls()
        for part in parts:
            whole.ids += part.ids
            whole.seconds |= part.seconds
            whole.totals.update(part.totals)
        return whole

    def ranges(self) -> list[str]:
        runs: list[list[int]] = []
        for number in sorted(self.ids):
            if runs and number <= runs[-1][1] + 1:
                runs[-1][1] = number
            else:
                runs.append([number, number])
        return [str(first) if first == last else f"{first}-{last}" for first, last in runs]


@dataclass(slots=True)
class Line:
    subject: str
    """A name, such as a domain or a path. It may be empty."""
    text: str
    evidence: Evidence
    source: str = ""
    """For the footnote, where ids alone say too little."""
    supported: bool | None = None
    """Whether the log supports it, if the line is a claim."""

    def footnote(self) -> str:
        ranges, seconds = self.evidence.ranges(), self.evidence.seconds
        if not ranges:
            return self.source or "No record."
        noun = "Record" if len(ranges) == 1 and "-" not in ranges[0] else "Records"
        if len(ranges) > _RANGES_SHOWN:
            ranges[_RANGES_SHOWN - 1 : -1] = ["…"]
            ranges[-1] += f" ({len(set(self.evidence.ids)):,} in all)"
        when = f"; {period(min(seconds), max(seconds))}" if seconds else ""
        return f"{noun} {', '.join(ranges)}{when}. {self.source}".strip()

    def as_json(self) -> dict[str, Any]:
        seconds = self.evidence.seconds
        return {
            "subject": self.subject,
            "text": self.text,
            **({} if self.supported is None else {"supported": self.supported}),
            "records": ",".join(self.evidence.ranges()),
            "first": f"{min(seconds)}Z" if seconds else None,
            "last": f"{max(seconds)}Z" if seconds else None,
            "footnote": self.footnote(),
        }


@dataclass
class Section:
    key: str
    title: str
    lines: list[Line]
    figure: str = ""
    """What it adds to the summary."""
    note: str = ""


@dataclass
class Report:
    sandbox: str
    summary: list[Line]
    sections: list[Section]

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "sandbox": self.sandbox,
            "summary": [line.as_json() for line in self.summary],
            "sections": {
                each.key: {"title": each.title, "note": each.note, "lines": [x.as_json() for x in each.lines]}
                for each in self.sections
            },
        }


def period(first: str, last: str) -> str:
    end = "" if first == last else f" to {last.removeprefix(first[:11])}"
    return f"{first}{end}".replace("T", " ") + " UTC"
