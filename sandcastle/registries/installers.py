"""How a repository's dependencies are installed, going by the files at its root."""

import contextlib
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandcastle.registries.package_managers import text_of

_FOR_DEVELOPMENT = ("dev", "test", "tests", "testing")
_REQUIREMENTS = (
    "requirements.txt",
    *(
        name.format(each)
        for each in _FOR_DEVELOPMENT
        for name in ("requirements-{}.txt", "{}-requirements.txt")
    ),
    *(f"requirements/{each}.txt" for each in _FOR_DEVELOPMENT),
)


@dataclass(frozen=True)
class Installer:
    tool: str
    """The package manager whose registries it uses."""
    commands: tuple[str, ...]
    package: str | None = None
    """The Debian package that brings the tool, where the image lacks it."""


def _through_npm(tree: Path, tool: str) -> Installer:
    """Installs the version that the project names, since another may refuse its lockfile."""
    named = re.search(rf'"packageManager"\s*:\s*"{tool}@(\d+\.\d+\.\d+)', text_of(tree, "package.json"), re.A)
    package, frozen = tool, "--frozen-lockfile"
    if tool == "yarn" and "\n__metadata:" in text_of(tree, "yarn.lock"):
        package, frozen = "@yarnpkg/cli-dist", "--immutable"
    package += f"@{named[1]}" if named else ""
    install_tool = f'npm install --global --prefix "$HOME/.local" {package}'
    return Installer(tool, (install_tool, f"{tool} install {frozen}"))


def _through_pip(program: str) -> tuple[str, ...]:
    """Commands that install the program if it is missing, as it is when the host has it in a home folder."""
    return (
        f"if ! command -v {program} >/dev/null; then",
        f"    python3 -m venv ~/.local/{program}",
        f"    ~/.local/{program}/bin/pip install {program}",
        f"    mkdir -p ~/.local/bin && ln -sf ../{program}/bin/{program} ~/.local/bin/",
        "fi",
    )


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := parent.get(key), dict) else {}


def _with_pip(tree: Path) -> Installer | None:
    """Includes the test dependencies, since an agent will run the tests."""
    pyproject: dict[str, Any] = {}
    with contextlib.suppress(tomllib.TOMLDecodeError):
        pyproject = tomllib.loads(text_of(tree, "pyproject.toml"))
    wanted = [f"-r {name}" for name in _REQUIREMENTS if (tree / name).is_file()]
    # An application may describe itself under [project], and still be nothing that pip can build.
    if (
        "build-system" in pyproject
        or (tree / "setup.py").is_file()
        or ("project" in pyproject and not wanted)
    ):
        extras = _table(_table(pyproject, "project"), "optional-dependencies")
        chosen = ",".join(each for each in _FOR_DEVELOPMENT if each in extras)
        wanted.append(f"-e '.[{chosen}]'" if chosen else "-e .")
    groups = [
        f"--group {each}" for each in _FOR_DEVELOPMENT if each in _table(pyproject, "dependency-groups")
    ]
    if not (wanted or groups):
        return None
    newer_pip = [".venv/bin/pip install 'pip>=25.1'"] if groups else []
    install = f".venv/bin/pip install {' '.join([*wanted, *groups])}"
    activate = "echo 'PATH=/workspace/.venv/bin:$PATH' >> ~/.profile"
    return Installer("pip", ("python3 -m venv .venv", *newer_pip, install, activate))


# For each language, the first entry whose file exists is used.
_BY_LANGUAGE: tuple[dict[str, Installer | Callable[[Path], Installer | None]], ...] = (
    {
        "pnpm-lock.yaml": lambda tree: _through_npm(tree, "pnpm"),
        "yarn.lock": lambda tree: _through_npm(tree, "yarn"),
        **dict.fromkeys(("bun.lock", "bun.lockb"), lambda tree: _through_npm(tree, "bun")),
        **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json"), Installer("npm", ("npm ci",))),
        "package.json": Installer("npm", ("npm install --no-package-lock",)),
    },
    {
        "uv.lock": Installer("uv", (*_through_pip("uv"), "uv sync --frozen")),
        "poetry.lock": Installer("pip", (*_through_pip("poetry"), "poetry install")),
        "Pipfile.lock": Installer("pip", (*_through_pip("pipenv"), "pipenv sync --dev")),
        **dict.fromkeys((*_REQUIREMENTS, "pyproject.toml", "setup.py"), _with_pip),
    },
    {"Cargo.toml": Installer("cargo", ("cargo fetch",), "cargo")},
    {"go.mod": Installer("go", ("go mod download",), "golang-go")},
    {"pom.xml": Installer("maven", ("mvn --batch-mode dependency:go-offline",), "maven")},
)


def installers_for(working_tree: Path) -> list[Installer]:
    installers = []
    for language in _BY_LANGUAGE:
        entry = next((entry for file, entry in language.items() if (working_tree / file).is_file()), None)
        installer = entry(working_tree) if callable(entry) else entry
        if installer:
            installers.append(installer)
    return installers
