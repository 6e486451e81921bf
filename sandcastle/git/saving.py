"""Before a removal: puts whatever exists only in the sandbox under refs on the laptop."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from sandcastle import records
from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git import pulling, receiving, snapshots
from sandcastle.git.keeping import Keeper
from sandcastle.git.repository import GitError, as_lines, commit_of, git, refs_in
from sandcastle.git.survey import Tree, survey
from sandcastle.git.wording import counted, some
from sandcastle.records import Record
from sandcastle.reporter import Reporter

_LINES_SHOWN = 30


def save_work(record: Record, control: Control, reporter: Reporter) -> list[str]:
    """With the sandbox's writers stopped. Raises unless all of it is saved. Returns the ignored files."""
    trees = survey(control)
    saved: list[str] = []
    failures = []
    with records.busy(record, "pull"):
        for tree in trees:
            # An untouched submodule, or a clone of some other project, holds nothing to lose.
            if tree is trees[0] or tree.unpushed or tree.stashes or tree.uncommitted:
                try:
                    saved.extend(_save_tree(record, control, tree, reporter))
                except SandcastleError as error:
                    failures.append(f"{error}\nUnsaved in {tree.folder}: {_contents(tree)}.")
    more = [f"and {len(saved) - _LINES_SHOWN:,} more beside them"] if len(saved) > _LINES_SHOWN else []
    if saved:
        reporter.note("\n  ".join(["Saved in your repository:", *saved[:_LINES_SHOWN], *more]))
    if failures:
        raise SandcastleError("\n".join(failures[:5]))
    if not saved:
        reporter.note(f"{record.name} has no commits or changes that your repository lacks.")
    return [posixpath.join(tree.path, path).removeprefix("./") for tree in trees for path in tree.ignored]


def _contents(tree: Tree) -> str:
    branches = [ref.removeprefix("refs/heads/") for ref in tree.refs if ref.startswith("refs/heads/")]
    parts = [f"any new commits on {some(branches) or 'HEAD'}"]
    parts += [counted(len(tree.stashes), "stashed change")] if tree.stashes else []
    parts += [f"changes to {some(tree.uncommitted)}"] if tree.uncommitted else []
    return "; ".join(parts)


def _save_tree(record: Record, control: Control, tree: Tree, reporter: Reporter) -> Iterator[str]:
    """Says where each thing is, once it is there."""
    repository = receiving.destination_for(record, tree)
    tips = {ref.removeprefix("refs/"): target for ref, target in tree.refs.items()}
    tips |= {f"stash/{number}": target for number, target in enumerate(tree.stashes)}
    tips |= {"detached": tree.head} if tree.head and tree.branch is None else {}
    receiving.receive(control, tree, repository, {*tips.values(), *snapshots.objects_needed(tree)})

    keeper = Keeper(record, repository)
    within = "" if tree.path == "." else f"within/{tree.path.replace('../', '').replace('/', '-')}/"
    elsewhere = "" if repository == record.repository else f", in {repository}"
    in_users_clone = tree.path == "." and not elsewhere
    own = tips.get(name := f"heads/{record.branch}") if in_users_clone else None
    if own and own != record.base_commit:
        pulling.point_out_policy(repository, record.base_commit, own, reporter)
        try:
            if not pulling.move_branch(record, own):
                yield f"branch {record.branch}  {pulling.commits_since_start(record, own)}"
                del tips[name]
        except GitError:
            pass  # its name is taken or locked, so it is kept with the others
    for name, target in _not_held(repository, tips).items():
        yield f"{keeper.keep(within + name, target)}{elsewhere}"

    snapshot = snapshots.take(control, tree, repository)
    if snapshot.staged:
        yield f"{keeper.keep(f'{within}staged', snapshot.staged)}{elsewhere}"
    if snapshot.files:
        yield f"{keeper.keep(f'{within}uncommitted', snapshot.files)}{elsewhere}  {some(tree.uncommitted)}"
        if in_users_clone and tree.head:
            pulling.point_out_policy(repository, tree.head, snapshot.files, reporter)


def _not_held(repository: Path, tips: dict[str, str]) -> dict[str, str]:
    """Without those that the user's own branches and tags lead to."""
    held = set(refs_in(repository, "refs/heads", "refs/tags").values())
    listed = [as_lines(tips.values())]
    new = set(git(repository, "rev-list", "--stdin", "--not", "--branches", "--tags", stdin=listed).split())
    return {
        name: target
        for name, target in tips.items()
        if target not in held and (target in new or commit_of(repository, target) != target)
    }
