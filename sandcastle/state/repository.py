"""The user's repository on the laptop."""

import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sandcastle.base.errors import SandcastleError

# Set when `sc` runs from a git hook. They would aim every command at that one repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitError(SandcastleError):
    pass


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    return kept | {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}


def git_output(
    folder: Path, *arguments: str, stdin: Iterable[bytes] = (), env: Mapping[str, str] | None = None
) -> Iterator[bytes]:
    failures: list[Exception] = []

    def feed(pipe: IO[bytes]) -> None:
        with contextlib.suppress(BrokenPipeError), pipe:
            try:
                pipe.writelines(stdin)
            except BrokenPipeError:
                raise
            except Exception as error:
                failures.append(error)

    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                ["git", "-C", folder, *arguments],
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=git_environment() | dict(env or {}),
            )
        except FileNotFoundError:
            raise SandcastleError("git is not installed. On Debian or Ubuntu: sudo apt install git") from None
        assert process.stdout
        feeding = threading.Thread(target=feed, args=(process.stdin,), daemon=True)
        if stdin:
            feeding.start()
        with process.stdout:
            while data := process.stdout.read(256 * 1024):
                yield data
        if not process.wait() and stdin:
            feeding.join()
        if failures:
            raise failures[0]
        if process.returncode:
            errors.seek(0)
            cause = errors.read(4000).decode(errors="replace").strip()
            raise GitError(f"`git {arguments[0]}` failed: {cause}")


def git(
    folder: Path, *arguments: str, stdin: Iterable[bytes] = (), env: Mapping[str, str] | None = None
) -> str:
    output = b"".join(git_output(folder, *arguments, stdin=stdin, env=env))
    return output.decode(errors="surrogateescape").removesuffix("\n")


def git_answer(folder: Path, *arguments: str) -> str | None:
    """For a question that git answers with its exit code: None is no."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def as_lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


def commit_of(folder: Path, revision: str) -> str | None:
    found = git_answer(folder, "rev-parse", "--verify", "--end-of-options", revision)
    return found and git_answer(folder, "rev-parse", "--verify", "--end-of-options", f"{found}^{{commit}}")


def is_ancestor(folder: Path, older: str, newer: str) -> bool:
    return git_answer(folder, "merge-base", "--is-ancestor", older, newer) is not None


def refs_in(folder: Path, *selection: str) -> dict[str, str]:
    """Maps each ref to its object id."""
    listed = git(folder, "for-each-ref", "--format=%(refname) %(objectname)", *selection)
    return dict(line.split(" ") for line in listed.split("\n") if line)


def git_path(folder: Path, name: str) -> Path:
    return Path(git(folder, "rev-parse", "--path-format=absolute", "--git-path", name))


def shallow_commits(folder: Path) -> list[str]:
    file = git_path(folder, "shallow")
    return file.read_text().split() if file.exists() else []


def is_partial(folder: Path) -> bool:
    """Whether it was cloned with `--filter`."""
    return bool(
        git_answer(folder, "config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.partialclone$")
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
        if git_answer(folder, "rev-parse", "--git-dir"):
            raise SandcastleError(
                f"{folder} is not in a working tree. Change to one; `git worktree add` makes one."
            )
        raise SandcastleError(
            f"{folder} is not in a git repository. Change to one, or run `git init` and commit."
        )

    def commit_of(self, revision: str) -> str | None:
        return commit_of(self.working_tree, revision)
