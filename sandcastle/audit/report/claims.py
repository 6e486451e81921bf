"""Checks that each statement cites calls that were made and succeeded. What they returned is not logged."""

from sandcastle.audit.log_copy import Entry
from sandcastle.audit.report.calls import ending, name_of
from sandcastle.audit.report.model import Evidence, Line, Section
from sandcastle.audit.report.statements import Statement
from sandcastle.base.text import counted

_WITH_A_RESULT = ("tool", "push")
_MAX_CITED = 20
_NOTE = "Supported means that each cited call was made and succeeded, not that its result says so."


class Claims:
    def __init__(self, statements: list[Statement]) -> None:
        self._statements = statements
        self._cited = {number for statement in statements for number in statement.cites}
        self._records: dict[str, Entry] = {}
        self._endings: dict[int, Entry] = {}

    def take(self, entry: Entry) -> None:
        if (number := str(entry["id"])) in self._cited:
            self._records[number] = entry
        if str(entry.get("call")) in self._cited and not _has_failed(self._endings.get(entry["call"])):
            self._endings[entry["call"]] = entry

    def section(self, *, log_is_valid: bool) -> Section:
        lines = [self._judge(statement, log_is_valid) for statement in self._statements]
        figure = (
            f"{sum(bool(line.supported) for line in lines):,} of {counted(len(lines), 'claim')} supported"
        )
        return Section("claims", "Claims", lines, figure, _NOTE)

    def _judge(self, statement: Statement, log_is_valid: bool) -> Line:
        seen = Evidence()
        if not statement.cites:
            return Line("", statement.text, seen, "It cites nothing.", supported=False)
        findings = sorted(self._trace(number, seen) for number in statement.cites)
        sources = [text for _, text in findings[:_MAX_CITED]]
        if len(findings) > _MAX_CITED:
            sources.append(f"And {len(findings) - _MAX_CITED:,} more.")
        if not log_is_valid:
            sources.append("The log fails its check, so it can support nothing.")
        supported = log_is_valid and all(succeeded for succeeded, _ in findings)
        return Line("", statement.text, seen, " ".join(sources), supported)

    def _trace(self, number: str, seen: Evidence) -> tuple[bool, str]:
        """Whether the record is a call that succeeded, and a sentence about it."""
        call = self._records.get(number)
        if not call:
            return False, f"There is no record {number[:20]}."
        kind = call["kind"].removesuffix("_result")
        end = call if kind != call["kind"] else self._endings.get(call["id"])
        seen.add(call, *([end] if end else []))
        if kind in ("tunnel", "tcp") and call["verdict"] == "allow":
            return False, f"The connection to `{name_of(call)}` was tunnelled, so its content is unseen."
        if kind not in (*_WITH_A_RESULT, "request", "aws"):  # a model call cannot support the model's claim
            return False, f"Record {number} is not a call that can support it."
        digest = call.get("arguments_sha256")
        name = f"`{name_of(call)}`" + (f" (arguments `{digest[:12]}`)" if digest else "")
        if call["verdict"] != "allow":
            return False, f"{name} was refused: {call['reason']}."
        if end and "outcome" not in end:
            return False, f"{name} failed: {end['reason']}."
        if _has_failed(end) or (not end and kind in _WITH_A_RESULT):
            return False, f"{name} {ending(end['outcome'] if end else None)}."
        return True, f"{name} {'succeeded' if end else 'was sent, and no error is logged'}."


def _has_failed(end: Entry | None) -> bool:
    return end is not None and end.get("outcome") != "ok"
