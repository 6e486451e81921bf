"""Commits and changed files, as the sandbox last reported them."""

from host_agent.policy.git.ci_files import defines_ci
from sandcastle.audit.log_copy import Entry
from sandcastle.audit.report.model import Evidence, Line, Section
from sandcastle.base.text import counted
from sandcastle.git.sensitive import sets_policy


class Work:
    KINDS = ("changes", "request", "model", "tool", "push")

    def __init__(self, *, has_clone: bool) -> None:
        self._has_clone = has_clone
        self._reported: Entry = {}
        self._failure: Entry | None = None
        self._since = Evidence()

    def take(self, entry: Entry) -> None:
        if entry["kind"] != "changes":
            self._since.add(entry)
        elif "error" in entry:
            self._failure = entry
        else:
            self._reported, self._failure, self._since = entry, None, Evidence()

    def sections(self) -> list[Section]:
        reported = self._reported
        if not reported:
            return []
        seen = Evidence().add(reported)
        commits = [Line(each["commit"][:7], each["subject"], seen) for each in reported.get("commits", ())]
        files = [Line(each["path"], _size(each), seen) for each in reported.get("files", ())]
        commit_count = counted(len(commits) + reported.get("more_commits", 0), "commit")
        file_count = f"{counted(len(files) + reported.get('more_files', 0), 'file')} changed"
        start = f"on `{reported['branch']}` since `{reported['base'][:7]}`"
        sections = [
            Section("commits", "Commits", commits, commit_count, f"By the sandbox's own account, {start}."),
            Section("files", "Files changed", files, file_count, "By its own account, committed or not."),
        ]
        if sensitive := [Line(file.subject, why, seen) for file in files if (why := _risk(file.subject))]:
            figure = f"{counted(len(sensitive), 'file')} to review"
            sections.append(Section("review", "To review", sensitive, figure, "Read these before you merge."))
        return sections

    def gaps(self) -> list[Line]:
        lines = [
            Line(
                "", f"The log counts {counted(more, f'more {noun}')}, unnamed", Evidence().add(self._reported)
            )
            for noun in ("commit", "file")
            if (more := self._reported.get(f"more_{noun}s"))
        ]
        if self._failure:
            text = f"The sandbox gave no account of its commits and files: {self._failure['error']}"
            lines.append(Line("", text, Evidence().add(self._failure)))
        elif self._has_clone and not self._reported:
            lines.append(Line("", "The log has no account of commits or changed files", Evidence()))
        elif self._reported and self._since.ids:
            lines.append(
                Line("", "The sandbox went on after its last account of commits and files", self._since)
            )
        return lines


def _risk(path: str) -> str | None:
    if sets_policy(path):
        return "sets what sandboxes may do"
    return "defines CI, which runs with the repository's secrets" if defines_ci(path) else None


def _size(file: Entry) -> str:
    return "binary" if file["added"] is None else f"{file['added']:,} added, {file['removed'] or 0:,} removed"
