"""Saves a sandbox's commits as a git bundle, when no repository on the laptop can take them."""

import itertools
import shutil
from pathlib import Path

from sandcastle.base.paths import state_folder
from sandcastle.git.fetch import prefix_of
from sandcastle.git.survey import History
from sandcastle.state.records import Record
from sandcastle.state.repository import as_lines, commit_of, git, git_answer, refs_in

_FORMATS = {40: "sha1", 64: "sha256"}


def object_format(tree: History) -> str | None:
    """Returns `sha1` or `sha256`, or None if the repository has no objects."""
    names = [*tree.recent, *tree.refs.values(), *tree.unnamed, *(blob for _, blob, _ in tree.staged)]
    return _FORMATS[len(names[0])] if names else None


class Bundles:
    """Collects commits in a scratch repository for each object format. `write` bundles them."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._folder = state_folder("history", record.id)
        self._scratch = self._folder / "bundling"
        shutil.rmtree(self._scratch, ignore_errors=True)  # left by an interrupted removal

    def repository_for(self, tree: History) -> Path:
        repository = self._scratch / (object_format(tree) or "sha1")
        if not repository.exists():
            repository.mkdir(parents=True)
            git(repository, "init", "--quiet", "--bare", f"--object-format={repository.name}")
        return repository

    def holds(self, repository: Path) -> bool:
        return repository.parent == self._scratch

    def name_of(self, ref: str) -> str:
        """A ref's name in the bundle. `git clone` takes only branches and tags, so others become branches."""
        prefix = prefix_of(self._record)
        name = ref.removeprefix(f"{prefix}/")
        if name.startswith(("heads/", "tags/")):
            return f"refs/{name}"
        return f"refs/heads/saved-{self._record.id[:6]}/{name}"

    def write(self) -> list[Path]:
        """Returns the paths written. It never overwrites a different bundle."""
        written = []
        for repository in sorted(self._scratch.glob("*")):
            if kept := refs_in(repository):
                self._rename(repository, kept)
                written.append(self._bundle(repository))
            if (repository / "lfs").is_dir():
                shutil.copytree(repository / "lfs", self._folder / "lfs", dirs_exist_ok=True)
                written.append(self._folder / "lfs")
        shutil.rmtree(self._scratch, ignore_errors=True)
        return written

    def _rename(self, repository: Path, kept: dict[str, str]) -> None:
        updates = []
        for ref, target in kept.items():
            name = self.name_of(ref)
            # A branch can only point at a commit.
            if name.startswith("refs/tags/") or commit_of(repository, target) == target:
                updates += [f"create {name} {target}", f"delete {ref}"]
        git(repository, "update-ref", "--stdin", stdin=[as_lines(updates)])
        if branches := refs_in(repository, "refs/heads"):
            own = f"refs/heads/{self._record.branch}"
            git(repository, "symbolic-ref", "HEAD", own if own in branches else next(iter(branches)))

    def _bundle(self, repository: Path) -> Path:
        draft = repository / "draft.bundle"
        git(repository, "bundle", "create", "--quiet", str(draft), "--all")
        heads = git(repository, "bundle", "list-heads", str(draft))
        names = itertools.chain(["work"], (f"work-{number}" for number in itertools.count(2)))
        target = next(
            path
            for path in (self._folder / f"{name}.bundle" for name in names)
            if not path.exists() or git_answer(repository, "bundle", "list-heads", str(path)) == heads
        )
        return draft.replace(target)
