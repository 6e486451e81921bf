"""Gives a new sandbox its clone."""

from dataclasses import dataclass

from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import GitError, Repository, git, git_output
from sandcastle.records import Record
from sandcastle.reporter import Reporter


@dataclass(frozen=True)
class StartingPoint:
    branch: str
    commit: str


def starting_point(repository: Repository, name: str) -> StartingPoint:
    commit = repository.commit_of("HEAD")
    if not commit:
        raise SandcastleError(
            "This repository has no commits yet. Make one: git commit --allow-empty -m Start"
        )
    return StartingPoint(f"sc/{name}", commit)


def seed(record: Record, control: Control, reporter: Reporter) -> None:
    tree = record.working_tree
    control.run("git", "init", "--quiet", f"--initial-branch={record.branch}")
    pack = git_output(
        tree, "pack-objects", "--revs", "--stdout", "--quiet", stdin=[f"{record.base_commit}\n".encode()]
    )
    control.run("git", "index-pack", "--stdin", stdin=pack)
    control.run("git", "reset", "--quiet", "--hard", record.base_commit)
    for key, default in (("user.name", "sandcastle"), ("user.email", "agent@sandcastle.invalid")):
        try:
            value = git(tree, "config", key)
        except GitError:
            value = default
        control.run("git", "config", "--global", "--", key, value)
    if git(tree, "--no-optional-locks", "status", "--porcelain"):
        reporter.note("Uncommitted changes stayed behind.")
