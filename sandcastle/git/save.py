"""Before a removal: puts the commits and edits of each repository in the sandbox under refs on the laptop.

What git cannot read or carry is left out of the coverage, and so is saved afterwards as plain files.
"""

import contextlib
import posixpath
import time
from collections.abc import Iterator
from pathlib import Path

from host_agent.api.launch import WORKSPACE
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import some
from sandcastle.client.control import Control
from sandcastle.git import fetch, pull, snapshots
from sandcastle.git.bundles import Bundles, object_format
from sandcastle.git.fetch import RefSaver
from sandcastle.git.inventory import Coverage, Found
from sandcastle.git.survey import History, history_of, with_changes
from sandcastle.state.records import Record
from sandcastle.state.repository import GitError, as_lines, commit_of, git, refs_in

GIT_TIMEOUT = 300.0
"""For each git command that describes a repository in the sandbox."""
_RETRY_SECONDS = 900
_MAX_REPOSITORIES = 2000


class RepositorySaver:
    def __init__(self, record: Record, control: Control, reporter: Reporter, *, has_repository: bool) -> None:
        self._record, self._control, self._reporter = record, control, reporter
        self._format = git(record.repository, "rev-parse", "--show-object-format") if has_repository else None
        self.bundles = Bundles(record)
        """For what the user's repository cannot take, which is everything if that is gone."""
        self._has_start = has_repository and bool(
            record.base_commit and fetch.present(record.repository, [record.base_commit])
        )
        self._saved_tips: dict[Path, set[str]] = {}
        self.saved: list[str] = []
        """Lines for the user that say where each item was saved."""
        self.problems: dict[str, str] = {}
        """Why git could not save all of a repository, by its folder."""
        self.coverage = Coverage()

    def save(self, found: list[Found]) -> None:
        """Saves all commits first, since uncommitted files take longer and fail more often."""
        unchanged = {each.folder for each in found if not each.changed}
        trees: list[History] = []
        for each in found[:_MAX_REPOSITORIES]:
            is_known = any(each.folder in (tree.git_dir, f"{tree.folder}/.git") for tree in trees)
            is_damaged = each.folder.removesuffix("/.git") in self.problems
            if each.bare and (is_known or is_damaged or not each.changed):
                continue
            with self._recording_errors(each.folder):
                trees.append(tree := self._describe(each, trees))
                # The set-up script can recreate what it cloned or committed.
                if tree.path == "." or (tree.unpushed and tree.common_dir not in unchanged):
                    self._save_commits(tree)
                if tree.errors:
                    raise SandcastleError(tree.errors[0])
        for tree in trees:
            if not tree.bare:
                with self._recording_errors(tree.folder):
                    self._save_changes(tree)
        damaged = {tree.common_dir for tree in trees if tree.folder in self.problems}
        self.coverage.saved_git_dirs = [tree.git_dir for tree in trees if tree.common_dir not in damaged]

    @contextlib.contextmanager
    def _recording_errors(self, folder: str) -> Iterator[None]:
        try:
            yield
        except UnreachableError:
            raise
        except (SandcastleError, OSError) as error:
            self.problems.setdefault(folder, str(error).rpartition("\n")[2].removeprefix(f"{folder}: "))

    def _describe(self, found: Found, earlier: list[History]) -> History:
        plan = {
            "bare": found.bare,
            "seconds": GIT_TIMEOUT,
            "is_clone": found.folder == WORKSPACE,
            "laptop_has_start": self._has_start,
            "created": int(self._record.created.timestamp()),
            "carried": [each.uncommitted for each in self._record.git.checkouts if each.uncommitted],
        }
        tree = history_of(self._control, found.folder, plan)
        tree.owner = next((each.owner for each in earlier if each.common_dir == tree.common_dir), tree.path)
        return tree

    def _destination(self, tree: History) -> Path:
        if self._format and object_format(tree) in (self._format, None):
            return fetch.destination_for(self._record, tree)
        return fetch.unless_shallow(self._record, tree, self.bundles.repository_for(tree))

    def _keep(self, ref_saver: RefSaver, repository: Path, tree: History, name: str, target: str) -> str:
        """Creates a ref for `target`, and returns where the user finds it."""
        place = tree.path if tree.is_nested else tree.folder.lstrip("/")
        within = "" if tree.path == "." else f"within/{place.replace('/', '-')}/"
        ref = ref_saver.keep(within + name, target)
        self._saved_tips.setdefault(repository, set()).add(target)
        if self.bundles.holds(repository):
            return f"{self.bundles.name_of(ref)}, in the bundle"
        return ref if repository == self._record.repository else f"{ref}, in {repository}"

    def _save_commits(self, tree: History) -> None:
        repository = self._destination(tree)
        tips = {ref.removeprefix("refs/"): target for ref, target in tree.refs.items()}
        tips |= {f"stash/{number}": target for number, target in enumerate(tree.stashes)}
        tips |= {"detached": tree.head} if tree.head and tree.branch is None else {}
        # These matter only if no other ref reaches them.
        spare = {name: tips.pop(name) for name in list(tips) if name.startswith(("remotes/", "sandcastle/"))}
        spare |= {f"recovered/{commit[:12]}": commit for commit in tree.unnamed}
        own_name = f"heads/{self._record.branch}"
        ordered = sorted({**tips, **spare}.items(), key=lambda tip: tip[0] != own_name)
        arrived = self._receive(tree, repository, [target for _, target in ordered])
        tips, spare = ({name: at for name, at in each.items() if at in arrived} for each in (tips, spare))

        is_users_clone = tree.path == "." and repository == self._record.repository
        if is_users_clone and own_name in tips and self._move_own_branch(tips[own_name]):
            del tips[own_name]
        ref_saver = RefSaver(self._record, repository)
        for name, target in _not_held(repository, tips).items():
            self.saved.append(self._keep(ref_saver, repository, tree, name, target))
        recovered = []
        for name, target in _not_reached(repository, spare, self._saved_tips.get(repository, set())).items():
            recovered.append(self._keep(ref_saver, repository, tree, name, target))
        if recovered:
            more = f" and {len(recovered) - 1:,} more beside it" if recovered[1:] else ""
            self.saved.append(f"{recovered[0]}{more}  commits that were on no branch")

    def _receive(self, tree: History, repository: Path, tips: list[str]) -> set[str]:
        """Returns the tips that were fetched. If one is damaged, the others are fetched one by one."""
        with self._recording_errors(tree.folder):
            if tips:
                fetch.receive(self._control, tree, repository, set(tips))
            return set(tips)
        arrived, deadline = set(), time.monotonic() + _RETRY_SECONDS
        for tip in dict.fromkeys(tips):
            if time.monotonic() < deadline:
                with self._recording_errors(tree.folder):
                    fetch.receive(self._control, tree, repository, [tip])
                    arrived.add(tip)
        return arrived

    def _move_own_branch(self, tip: str) -> bool:
        record = self._record
        if not self._has_start or tip == record.base_commit:
            return False
        pull.warn_about_branch(record, tip, self._reporter)
        try:
            if pull.move_branch(record, tip):
                return False
        except GitError:  # its name is taken or locked, so it is kept with the others
            return False
        count = pull.commits_since_start(record, tip, self._control)
        self.saved.append(f"branch {record.branch}  {count}")
        return True

    def _save_changes(self, described: History) -> None:
        tree = with_changes(self._control, described, GIT_TIMEOUT)
        plain = tree.ignored
        if tree.owner != "." and not tree.is_nested:
            # Its untracked files may be a whole home folder, so they are judged as other files there are.
            plain = [*plain, *tree.untracked]
            tree.changed = sorted(set(tree.changed) - set(tree.untracked))
        if tree.uncommitted:
            repository = self._destination(tree)
            fetch.receive(self._control, tree, repository, snapshots.objects_needed(tree))
            snapshot = snapshots.take(self._control, tree, repository)
            ref_saver = RefSaver(self._record, repository)
            if snapshot.staged:
                self.saved.append(self._keep(ref_saver, repository, tree, "staged", snapshot.staged))
            if snapshot.files:
                where = self._keep(ref_saver, repository, tree, "uncommitted", snapshot.files)
                self.saved.append(f"{where}  {some(tree.uncommitted)}")
                if tree.path == "." and tree.head:
                    pull.warn_about_changes(repository, tree.head, snapshot.files, self._reporter)
        if tree.folder not in self.problems:
            self.coverage.saved_trees.append(tree.folder)
            self.coverage.not_in_git += [posixpath.join(tree.folder, path.rstrip("/")) for path in plain]


def _not_held(repository: Path, tips: dict[str, str]) -> dict[str, str]:
    """The tips that are not reachable from the user's own branches and tags."""
    if not tips:
        return {}
    held = set(refs_in(repository, "refs/heads", "refs/tags").values())
    listed = [as_lines(tips.values())]
    new = set(git(repository, "rev-list", "--stdin", "--not", "--branches", "--tags", stdin=listed).split())
    return {
        name: target
        for name, target in tips.items()
        if target not in held and (target in new or commit_of(repository, target) != target)
    }


def _not_reached(repository: Path, tips: dict[str, str], saved: set[str]) -> dict[str, str]:
    """The tips that are reachable neither from the user's refs nor from `saved`."""
    if not tips:
        return {}
    listed = [as_lines([*tips.values(), *(f"^{each}" for each in saved)])]
    new = set(git(repository, "rev-list", "--stdin", "--not", "--branches", "--tags", stdin=listed).split())
    return {name: target for name, target in tips.items() if target in new}
