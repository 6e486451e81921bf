"""How a repository's dependencies are installed, going by the files at its root."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Installer:
    file: str
    tool: str
    commands: tuple[str, ...]
    package: str | None = None
    """The Debian package that brings the tool, where the image lacks it."""


def _through_npm(file: str, tool: str, command: str) -> Installer:
    return Installer(file, tool, (f'npm install --global --prefix "$HOME/.local" {tool}', command))


def _in_venv(file: str, what: str) -> Installer:
    return Installer(file, "pip", ("python3 -m venv .venv", f".venv/bin/pip install {what}"))


# Of each language, the first whose file is there.
_BY_LANGUAGE = (
    (
        _through_npm("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
        _through_npm("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
        _through_npm("bun.lock", "bun", "bun install --frozen-lockfile"),
        _through_npm("bun.lockb", "bun", "bun install --frozen-lockfile"),
        Installer("package-lock.json", "npm", ("npm ci",)),
        Installer("npm-shrinkwrap.json", "npm", ("npm ci",)),
        Installer("package.json", "npm", ("npm install",)),
    ),
    (
        Installer("uv.lock", "uv", ("uv sync --frozen",)),
        _in_venv("requirements.txt", "-r requirements.txt"),
        _in_venv("pyproject.toml", "-e ."),
    ),
    (Installer("Cargo.toml", "cargo", ("cargo fetch",), "cargo"),),
    (Installer("go.mod", "go", ("go mod download",), "golang-go"),),
    (Installer("pom.xml", "maven", ("mvn --batch-mode dependency:go-offline",), "maven"),),
)


def installers_for(working_tree: Path) -> list[Installer]:
    present = (
        [each for each in language if (working_tree / each.file).is_file()] for language in _BY_LANGUAGE
    )
    return [found[0] for found in present if found]
