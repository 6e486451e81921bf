"""A script as the user has it, made ready to be sent."""

import codecs
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from host_agent.api.scripts import MAX_SCRIPT, Language
from sandcastle.errors import SandcastleError

_SUFFIXES: dict[str, Language] = {
    ".py": "python",
    **dict.fromkeys((".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"), "typescript"),
    **dict.fromkeys((".sh", ".bash"), "shell"),
}
_INTERPRETERS: dict[bytes, tuple[Language, str]] = {
    rb"python[\d.]*": ("python", ".py"),
    rb"(?:ba|da)?sh": ("shell", ".sh"),
    rb"tsx|ts-node|node": ("typescript", ".ts"),
}


@dataclass(frozen=True)
class Script:
    name: str
    language: Language
    content: bytes


def read_script(file: str | os.PathLike[str]) -> Script:
    try:
        with Path(file).open("rb") as opened:
            return script_from(Path(file).name, opened.read(MAX_SCRIPT + 1))
    except OSError as error:
        raise SandcastleError(f"The script {file} cannot be read: {error.strerror}.") from None


def script_from(name: str, content: bytes) -> Script:
    """The name's ending tells the language, or else the `#!` line does."""
    if len(content) > MAX_SCRIPT:
        raise SandcastleError(f"A script holds at most {MAX_SCRIPT // 2**20} MB, and {name} is larger.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise SandcastleError(f"{name} is saved as UTF-16. Save it as UTF-8.")
    content = content.removeprefix(codecs.BOM_UTF8)
    if not content.strip():
        raise SandcastleError(f"{name} is empty, so there is nothing to run.")
    stem, suffix = PurePath(name).stem, PurePath(name).suffix.lower()
    language, suffix = (_SUFFIXES[suffix], suffix) if suffix in _SUFFIXES else _by_first_line(name, content)
    # A shell takes a carriage return for part of a word.
    content = content.replace(b"\r\n" if b"\n" in content else b"\r", b"\n")
    return Script(re.sub(r"[^A-Za-z0-9_-]", "_", stem)[:100] + suffix, language, content)


def _by_first_line(name: str, content: bytes) -> tuple[Language, str]:
    for interpreter, kind in _INTERPRETERS.items():
        if re.match(rb"#!.{0,200}\b(?:%s)\s" % interpreter, content):
            return kind
    raise SandcastleError(
        f"The language of {name} is not clear. End its name in .py, .ts or .sh, or give it a #! line."
    )
