"""Brings a sandbox's branch to the laptop."""

import re

from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import Repository, git
from sandcastle.records import Record
from sandcastle.reporter import Reporter


def pull(record: Record, control: Control, reporter: Reporter) -> str:
    """Returns the commit that the branch is now at."""
    tree, ref = record.working_tree, f"refs/heads/{record.branch}"
    tip = control.run("git", "rev-parse", "--verify", ref).decode(errors="replace").strip()
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", tip):
        raise SandcastleError(f"The sandbox did not name the commit at {record.branch}.")
    wanted = f"{tip}\n^{record.base_commit}\n".encode()
    pack = control.output("git", "pack-objects", "--revs", "--stdout", "--quiet", stdin=wanted)
    git(tree, "unpack-objects", "--strict", "-q", stdin=pack)
    git(tree, "fetch", "--quiet", "--no-write-fetch-head", ".", f"{tip}:{ref}")
    reporter.note(f"{record.branch} is at {Repository.required_at(tree).commit_of(ref)}.")
    return tip


def save_work(record: Record, control: Control, reporter: Reporter) -> None:
    """Before a removal, with the sandbox's writers stopped. Raises unless all of it is on the laptop."""
    if control.run("git", "status", "--porcelain"):
        raise SandcastleError(f"{record.name} has uncommitted changes.")
    pull(record, control, reporter)
