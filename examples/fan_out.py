"""Gives one task to three agents, each in a sandbox of its own, and compares what they changed.

In a git repository, after `sc login claude`:

    python fan_out.py "make the tests pass"
"""

import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from sandcastle import Diff, Sandbox, SandcastleError

COMMIT = ["sh", "-c", 'git add --all && git commit --quiet --message "$0"']


def attempt(task: str) -> tuple[str, Diff]:
    """Leaving the block removes the sandbox, and its branch stays in the repository."""
    with Sandbox.create() as sandbox:
        reply = sandbox.prompt(task)
        if reply.outcome != "done":
            raise SandcastleError(f"{sandbox.name}: {reply.outcome}: {reply.reason!r}")
        sandbox.exec([*COMMIT, task])  # whatever the agent left uncommitted
        return sandbox.branch, sandbox.diff(binary=True)


def size(diff: Diff) -> int:
    return sum((file.added or 0) + (file.removed or 0) for file in diff.files)


def main(task: str) -> None:
    with ThreadPoolExecutor() as pool:
        diffs = dict(pool.map(attempt, [task] * 3))

    alike = defaultdict(list)
    for branch, diff in diffs.items():
        alike[diff.patch].append(branch)
    for branches in sorted(alike.values(), key=lambda each: (-len(each), size(diffs[each[0]]))):
        diff = diffs[branches[0]]
        paths = [file.path for file in diff.files]
        print(f"{len(branches)} of 3 changed {size(diff)} lines in {paths}: {' '.join(branches)}")


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    try:
        main(" ".join(sys.argv[1:]))
    except SandcastleError as error:
        sys.exit(str(error))
