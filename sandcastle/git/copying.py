"""`sc cp`. The receiver decides where the copy goes, from what the user typed."""

import contextlib
import os
import posixpath
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sandcastle.command import CommandFailedError
from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git.inside import file_stream, program
from sandcastle.git.streams import as_file, copying_files
from sandcastle.git.wording import some
from sandcastle.reporter import Reporter


def _name_of(source: str) -> str:
    """Empty where a folder's contents are meant, as in `dist/.`."""
    name = posixpath.basename(source.rstrip("/"))
    return "" if name in (".", "..", "~") else name


def copy_in(control: Control, source: str, target: str) -> None:
    root = Path(source)
    if not (root.is_file() or root.is_dir()):
        raise SandcastleError(f"There is no file or folder {source} on this machine.")
    files = file_stream.send(root, file_stream.walk(root))
    with _copying():
        control.run(*program("file_stream"), "receive", target or ".", _name_of(source), stdin=files)


def copy_out(control: Control, source: str, target: str, reporter: Reporter) -> None:
    name = _name_of(source)
    into_folder = target.endswith("/") and not Path(target).exists()
    root = Path(target).resolve() / name if into_folder else file_stream.destination(Path(target), name)
    if is_git_folder(root.name):
        raise SandcastleError("Git would obey a .git from a sandbox, so it is not copied. Use `sc pull`.")
    left_out: dict[str, None] = {}

    def admits(entry: file_stream.Entry, link: bytes) -> bool:
        parts = entry.path.split("/")
        depth = next((at for at, part in enumerate(parts) if is_git_folder(part)), None)
        if depth is None and (entry.kind != "link" or _stays_within(entry.path, os.fsdecode(link))):
            return True
        left_out["/".join(parts if depth is None else parts[: depth + 1]) or root.name] = None
        return False

    with _copying():
        stream = as_file(control.output(*program("file_stream"), "walk", source or "."))
        file_stream.receive(stream, root, admits)
    if left_out:
        reporter.note(f"Left out, as git's own files or links that lead outside: {some(list(left_out))}.")


@contextlib.contextmanager
def _copying() -> Iterator[None]:
    try:
        with copying_files():
            yield
    except CommandFailedError as error:
        raise SandcastleError(f"The copy failed in the sandbox: {error.cause}") from None


def is_git_folder(name: str) -> bool:
    """Under any spelling that macOS or Windows takes for it."""
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf").casefold()
    return any(part.partition(":")[0].rstrip(". ") in (".git", "git~1") for part in visible.split("\\"))


def _stays_within(path: str, link: str) -> bool:
    """`..` may only come first, since after another link it could lead anywhere."""
    parts = [part for part in link.split("/") if part not in ("", ".")]
    climbs = next((at for at, part in enumerate(parts) if part != ".."), len(parts))
    return (
        bool(path and link)
        and not link.startswith("/")
        and "\0" not in link
        and climbs <= path.count("/")
        and not any(part == ".." or is_git_folder(part) for part in parts[climbs:])
    )
