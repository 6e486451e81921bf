"""The one line that sandcastle keeps in ~/.ssh/config, which includes each sandbox's entry."""

import re
import subprocess
from pathlib import Path

from host_agent.util.files import write_atomically
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder

_MARK = b"# Added by `sc code --ssh`, and removed with the last such entry. Keep it above every Host.\n"
_TERMINAL_VARIABLE = re.compile(
    r"LANG|LANGUAGE|LC_[A-Z_]*\*?|TZ|TERM|TERM_PROGRAM(_VERSION)?|COLORTERM|NO_COLOR"
)


def entries_folder() -> Path:
    return state_folder("ssh")


def quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _file() -> Path:
    return Path.home() / ".ssh/config"


def _include() -> bytes:
    # From OpenSSH 9.9, a stray % here ends every ssh. Older ones do not know %%, but all take a wildcard.
    folder = Path(re.sub(r"[%$\[\\]", "?", str(entries_folder())))
    return f"Include {quoted(folder / '*/config')}".encode()


def with_include(config: bytes, include: bytes) -> bytes:
    """The line goes first: ssh takes the first value that it finds, and a later `Host *` must not win."""
    if include in (line.strip() for line in config.splitlines()):
        return config
    return _MARK + include + b"\n" + config


def without_include(config: bytes, include: bytes) -> bytes:
    lines = config.splitlines(keepends=True)
    return b"".join(line for line in lines if line.strip() not in (include, _MARK.strip()))


def update_include() -> None:
    """Add the Include line if there is any entry, or else remove it. The rest of the file is unchanged."""
    wanted = any(entries_folder().glob("*/config"))
    file = _file().resolve()  # it is often a link into the user's dotfiles
    try:
        before = file.read_bytes() if file.exists() else b""
        after = (with_include if wanted else without_include)(before, _include())
        if after != before:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(file, after, file.stat().st_mode & 0o777 if file.exists() else 0o600)
    except OSError as error:
        if wanted:  # a line that includes nothing does no harm
            raise SandcastleError(
                f"{file} could not be changed: {error.strerror}. "
                f"Put this at its top, and try again:\n{_include().decode()}"
            ) from None


def check_nothing_is_forwarded(alias: str) -> None:
    """Forwards and variables add up across entries, so ours cannot overrule those for every host."""
    try:
        resolved = subprocess.run(
            ["ssh", "-G", "-F", _file(), alias], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise SandcastleError("This needs the OpenSSH client, and `ssh` is not installed.") from None
    if resolved.returncode:
        raise SandcastleError(f"ssh cannot read {_file()}:\n{resolved.stderr.strip()}")
    options = dict(line.partition(" ")[::2] for line in resolved.stdout.splitlines())
    if "remoteforward" in options:
        raise SandcastleError(
            f"{_file()} has a RemoteForward for every host, which would lend the sandbox something of this "
            "machine's, such as a GPG agent. Leave sandboxes out of that entry: `Host * !*.sc.internal`."
        )
    sent = re.findall(r"^(?:sendenv|setenv) ([^=\n]+)", resolved.stdout, re.MULTILINE)
    if private := [name for name in sent if not _TERMINAL_VARIABLE.fullmatch(name)]:
        raise SandcastleError(
            f"{_file()} has a SendEnv or SetEnv for every host, which would show the sandbox "
            f"{', '.join(private)}. Leave sandboxes out of that entry: `Host * !*.sc.internal`."
        )
    if (options.get("forwardagent"), options.get("forwardx11"), options.get("user")) != ("no", "no", "agent"):
        raise SandcastleError(
            f"Move this line of {_file()} above every Host and Match:\n{_include().decode()}"
        )
