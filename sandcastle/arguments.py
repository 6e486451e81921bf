"""Checks a command as a Python program gives it, before anything is started for it."""

import os
from collections.abc import Mapping, Sequence

from sandcastle.errors import SandcastleError


def check_command(argv: Sequence[str], env: Mapping[str, str] | None, stdin: object = b"") -> None:
    if isinstance(argv, str | bytes | os.PathLike) or not all(isinstance(word, str) for word in argv):
        raise SandcastleError('Give the command as a list of strings, such as ["sh", "-c", "make test"].')
    if not all(isinstance(text, str) for pair in (env or {}).items() for text in pair):
        raise SandcastleError('The names and values in `env` must be strings, as in {"PORT": "3000"}.')
    if isinstance(stdin, str):
        raise SandcastleError("Give `stdin` as bytes, such as `text.encode()`.")
