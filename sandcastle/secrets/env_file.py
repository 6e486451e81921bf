"""Reads a `.env` file, and sorts its entries into secrets and plain variables."""

import io
import re
from dataclasses import dataclass, field

from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables

from sandcastle.base.errors import SandcastleError
from sandcastle.secrets.names import MAX_LENGTH, MIN_LENGTH, is_name

MAX_ENTRIES = 1000

_SINGLE_QUOTED = re.compile(r"[^=]*=\s*'")
_SECRET_NAME = re.compile(
    r"TOKEN(?!S)|SECRET|PASS|PWD|CREDENTIAL|PRIVATE|WEBHOOK|KEYS?(?:_|$)"
    r"|(?:^|_)(?:AUTH|PAT|PW|PIN|DSN|SALT|JWT|COOKIE)$",
    re.I,
)
_SECRET_VALUE = re.compile(r"://[^/\s]*@|-----BEGIN|(?:password|pwd|secret|token|key|sig)\"?\s*[=:]", re.I)
_LONG_WORD = re.compile(r"[A-Za-z0-9+_]{16,}")
_TYPOGRAPHIC_QUOTES = "\u2018\u2019\u201c\u201d"


@dataclass(frozen=True)
class Entry:
    name: str
    line: int
    value: str = field(repr=False)


def parse_env(text: str, file: str) -> list[Entry]:
    """The last entry of each name. `${NAME}` may refer to an earlier one, but never to the laptop's."""
    entries: dict[str, Entry] = {}
    for parsed in parse_stream(io.StringIO(text)):
        written = parsed.original.string
        line = parsed.original.line + written.removesuffix(written.lstrip()).count("\n")
        if parsed.key is None and not parsed.error:
            continue
        if parsed.key is None or parsed.value is None or not is_name(parsed.key):
            raise SandcastleError(f"{file}:{line}: expected NAME=VALUE, with any quotes closed.")
        value = parsed.value
        if value.startswith(tuple(_TYPOGRAPHIC_QUOTES)):
            raise SandcastleError(f'{file}:{line}: the value is in curly quotes. Use straight ones: "...".')
        if not _SINGLE_QUOTED.match(written):
            value = _expand(value, entries, f"{file}:{line}")
        if len(value) > MAX_LENGTH or "\0" in value:
            raise SandcastleError(f"{file}:{line}: a value is text of at most {MAX_LENGTH // 1024} KB.")
        entries[parsed.key] = Entry(parsed.key, line, value)
        if len(entries) > MAX_ENTRIES:
            raise SandcastleError(
                f"{file} has more than {MAX_ENTRIES} entries. Import a file of those you need."
            )
    return list(entries.values())


def _expand(value: str, earlier: dict[str, Entry], where: str) -> str:
    pieces = []
    for atom in parse_variables(value[: MAX_LENGTH + 1]):
        if not isinstance(atom, Variable):
            pieces.append(atom.resolve({}))
        elif atom.name in earlier:
            pieces.append(earlier[atom.name].value)
        elif atom.default is not None:
            pieces.append(atom.default)
        else:
            raise SandcastleError(
                f"{where}: ${{...}} names a variable that no earlier line sets. Put the value in single "
                "quotes if it is meant as written, or use `sc secret set NAME --from-env VARIABLE`."
            )
    return "".join(pieces) if len(value) <= MAX_LENGTH else value


def secret_names(entries: list[Entry], bound: set[str]) -> set[str]:
    """A doubtful entry counts as a secret, since the sandbox can read a plain variable."""
    secrets = [entry for entry in entries if entry.name in bound or _looks_secret(entry)]
    values = {entry.value for entry in secrets if len(entry.value) >= MIN_LENGTH}
    holders = [entry for entry in entries if any(value in entry.value for value in values)]
    return {entry.name for entry in secrets + holders}


def _looks_secret(entry: Entry) -> bool:
    if entry.value.lower() in ("true", "false"):
        return False
    if _SECRET_NAME.search(entry.name) or _SECRET_VALUE.search(entry.value):
        return True
    is_identifier = re.search(r"(?:ACCOUNT|ORG|PROJECT|TEAM|ZONE|CLIENT|APP)_ID$", entry.name, re.I)
    words = _LONG_WORD.findall(entry.value.replace("-", ""))
    return not is_identifier and any(re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]", word) for word in words)
