"""What a laptop's user has done with git before a test begins. Git runs once, and each laptop gets a copy."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

_SCRIPT = """
git config --global user.name "Test User"
git config --global user.email user@lab.test
git init --initial-branch=main shop
cd shop
echo "A shop." > README.md
git add README.md
git commit --message "Write README.md"
rm .git/hooks/*.sample
"""


@functools.cache
def _entries():
    """A folder has None for its content, and comes before what is in it."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "home").mkdir()
        env = {"HOME": f"{scratch}/home", "PATH": os.defpath}
        subprocess.run(["sh", "-ec", _SCRIPT], cwd=scratch, env=env, check=True, stdout=subprocess.DEVNULL)
        return {
            path.relative_to(scratch): None if path.is_dir() else path.read_bytes()
            for path in sorted(Path(scratch).rglob("*"))
        }


def lay_out(folder):
    """Makes `home`, with git's settings, and the repository `shop`."""
    for name, content in _entries().items():
        if content is None:
            (folder / name).mkdir(parents=True)
        else:
            (folder / name).write_bytes(content)
