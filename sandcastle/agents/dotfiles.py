"""Brings the user's own instructions, skills and commands to a sandbox's agents, if `bring` says so.

Only these places are read, and no link may lead from them to the logins and history that lie beside them.
"""

import io
import os
import tarfile
from collections.abc import Collection, Iterator
from pathlib import Path

from host_agent.api.launch import HOME
from host_agent.catalog.agents.registry import AGENTS
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.config.parsing import read_text
from sandcastle.config.user import DotfileKind
from sandcastle.secrets.redaction import Redactor

MAX_BYTES = 20 * 1024 * 1024
MAX_FILES = 2000

_PLACES: dict[DotfileKind, tuple[str, ...]] = {
    "instructions": tuple(place for agent in AGENTS for place in agent.files.instructions),
    "skills": tuple(place for agent in AGENTS for place in agent.files.skills),
    "commands": tuple(place for agent in AGENTS for place in agent.files.commands),
}
_FOLDER_VARIABLES = {agent.files.folder: agent.files.folder_variable for agent in AGENTS}
_BEGIN = "<!-- sandcastle: the user's own instructions, copied at each start -->\n"
_END = "<!-- sandcastle: end of the user's own instructions -->\n"


def bring(kinds: Collection[DotfileKind], control: Control, reporter: Reporter) -> None:
    """Whatever goes wrong, the sandbox still starts."""
    if not kinds:
        return
    try:
        with reporter.step(f"Bringing your {', '.join(kinds)}"):
            files, redactor = chosen_files(kinds, reporter), Redactor.for_sandbox(control, reporter)
            instructions = {
                place: redactor.text(read_text(files.pop(place)), f"~/{place}")
                for place in _PLACES["instructions"]
                if place in files
            }
            archive = _archive(files, redactor)
            redactor.report("Take it out of there, and run `sc start` again.")
            for place, text in instructions.items():
                present = control.run("sh", "-c", '[ ! -f "$0" ] || cat "$0"', place, cwd=HOME)
                merged = with_section(present.decode(errors="replace"), text)
                control.run(
                    "install", "-D", "-m", "644", "/dev/stdin", place, stdin=merged.encode(), cwd=HOME
                )
            if files:
                control.run("tar", "--extract", stdin=archive, cwd=HOME)
    except (SandcastleError, OSError) as error:
        reporter.note(f"Your agents' files were not all brought along: {error}")


def chosen_files(kinds: Collection[DotfileKind], reporter: Reporter) -> dict[str, Path]:
    """By their path in the sandbox's home folder."""
    files: dict[str, Path] = {}
    size = 0
    for kind in kinds:
        for place in _PLACES[kind]:
            source = _on_laptop(place)
            for file, allowed in _skill_files(source) if kind == "skills" else _markdown_files(source):
                if not allowed or _is_private(file.resolve()):
                    reporter.note(f"{file} was not brought along: it is a link to {file.resolve()}.")
                    continue
                files[str(place / file.relative_to(source))] = file
                size += file.stat().st_size
                if size > MAX_BYTES or len(files) > MAX_FILES:
                    raise SandcastleError(
                        f"{source} takes them past {MAX_BYTES // 2**20} MB or {MAX_FILES} files."
                    )
    return files


def _on_laptop(place: str) -> Path:
    folder, name = place.rsplit("/", 1)
    variable = _FOLDER_VARIABLES.get(folder)
    moved_to = os.environ.get(variable) if variable else None
    return Path(moved_to or Path.home() / folder, name)


def _visible_files(folder: Path) -> Iterator[Path]:
    """Hidden ones are where a skill would keep its own keys."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, found)


def _markdown_files(source: Path) -> Iterator[tuple[Path, bool]]:
    for file in [source] if source.is_file() else _visible_files(source):
        if file.suffix == ".md":
            yield file, file.resolve().suffix == ".md"


def _skill_files(source: Path) -> Iterator[tuple[Path, bool]]:
    for skill in sorted(found.parent for found in source.glob("[!.]*/SKILL.md")):
        # Tools that manage dotfiles link each file from a folder of the same name elsewhere.
        link_folder = (skill / "SKILL.md").resolve().parent
        homes = [skill.resolve(), *([link_folder] if link_folder.name == skill.name else [])]
        for file in _visible_files(skill):
            real = file.resolve()
            yield file, any(map(real.is_relative_to, homes)) and not real.name.startswith(".")


def _is_private(file: Path) -> bool:
    places = [_on_laptop(place) for each in _PLACES.values() for place in each]
    within = any(file.is_relative_to(place.parent.resolve()) for place in places)
    return within and not any(file.is_relative_to(place.parent.resolve() / place.name) for place in places)


def with_section(present: str, own: str) -> str:
    """The rest of the file is sandcastle's section, and whatever the agent has noted there."""
    before, _, rest = present.partition(_BEGIN)
    return f"{before}{_BEGIN}{own.strip()}\n{_END}{rest.rpartition(_END)[2]}"


def _archive(files: dict[str, Path], redactor: Redactor) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, file in files.items():
            redactor.check_name(name, f"~/{name}")
            member, content = tarfile.TarInfo(name), redactor.data(file.read_bytes(), f"~/{name}")
            member.size, member.mode = len(content), 0o755 if os.access(file, os.X_OK) else 0o644
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
