"""The user's repository on the laptop."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sandcastle.errors import SandcastleError


class GitError(SandcastleError):
    pass


def git_output(folder: Path, *arguments: str, stdin: Iterable[bytes] = ()) -> Iterator[bytes]:
    """For a command that reads all of its input before it writes much."""
    with tempfile.TemporaryFile() as errors:
        try:
            git = subprocess.Popen(
                ["git", "-C", folder, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        except FileNotFoundError:
            raise SandcastleError("git is not installed. On Debian or Ubuntu: sudo apt install git") from None
        with git:
            assert git.stdin and git.stdout
            with contextlib.suppress(BrokenPipeError), git.stdin:
                git.stdin.writelines(stdin)
            while data := git.stdout.read(256 * 1024):
                yield data
        if git.returncode:
            errors.seek(0)
            raise GitError(f"`git {arguments[0]}` failed: {errors.read().decode(errors='replace').strip()}")


def git(folder: Path, *arguments: str, stdin: Iterable[bytes] = ()) -> str:
    return (
        b"".join(git_output(folder, *arguments, stdin=stdin))
        .decode(errors="surrogateescape")
        .removesuffix("\n")
    )


@dataclass(frozen=True)
class Repository:
    working_tree: Path
    git_folder: Path
    """Shared by all of its working trees, so it is what identifies the repository."""

    @classmethod
    def at(cls, folder: Path) -> "Repository | None":
        try:
            found = git(folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        except GitError as error:
            if "dubious ownership" in str(error):
                raise
            return None
        return cls(*(Path(line).resolve() for line in found.split("\n")))

    @classmethod
    def required_at(cls, folder: Path) -> "Repository":
        if repository := cls.at(folder):
            return repository
        raise SandcastleError(
            f"{folder} is not in a git repository. Change to one, or run `git init` and commit."
        )

    def commit_of(self, revision: str) -> str | None:
        try:
            return git(
                self.working_tree, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except GitError:
            return None
