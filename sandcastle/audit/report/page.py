"""A report as one HTML page, which runs no script and loads nothing."""

from datetime import datetime
from importlib import resources
from typing import Any

import jinja2

from sandcastle.audit.report.model import Report, period
from sandcastle.audit.report.spans import code, spans

_SLOTS = 160
_TICKS = 4
_UNTIMED = ("claims", "commits", "files")
"""Their records are not from when the claim or the change was made."""


def as_page(report: Report) -> str:
    numbers: dict[str, int] = {}
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string((resources.files(__package__) / "page.html").read_text("utf-8"))
    return template.render(
        report=report,
        timeline=_timeline(report),
        footnotes=numbers,
        number_of=lambda line: numbers.setdefault(line.footnote(), len(numbers) + 1),
        spans=spans,
        code=code,
    )


def _timeline(report: Report) -> dict[str, Any] | None:
    """A lane for each section, with a mark wherever one of its lines has a record."""
    sections = [each for each in report.sections if each.key not in _UNTIMED]
    seconds = {second for each in sections for line in each.lines for second in line.evidence.seconds}
    if not seconds:
        return None
    moments = {each: datetime.fromisoformat(each) for each in seconds}
    start = min(moments.values())
    length = max(moments.values()) - start
    slots = {each: round((at - start) / length * _SLOTS) if length else 0 for each, at in moments.items()}
    lanes = []
    for section in sections:
        marks: dict[int, tuple[int, str]] = {}
        for index, line in enumerate(section.lines):
            for second in sorted(line.evidence.seconds):
                marks.setdefault(slots[second], (index, second))
        placed = [
            (round(100 * slot / _SLOTS, 2), index, period(second, second))
            for slot, (index, second) in sorted(marks.items())
        ]
        if placed:
            lanes.append((section, placed))
    time_format = "%m-%d %H:%M" if length.days else "%H:%M:%S"
    return {
        "lanes": lanes,
        "ticks": [f"{start + length * n / _TICKS:{time_format}}" for n in range(_TICKS + 1)],
    }
