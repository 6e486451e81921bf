import pytest

from tests.lab.github import GitHub


@pytest.fixture
def github(world, tmp_path):
    return GitHub(world, tmp_path / "github")


@pytest.fixture
def library(laptop):
    """Makes another repository on the laptop, with one commit."""

    def make(name):
        folder = laptop.folder / name
        laptop.git("init", "--initial-branch=main", folder)
        (folder / "lib.txt").write_text(f"{name}\n")
        laptop.git("add", ".", cwd=folder)
        laptop.git("commit", "--message", "Start", cwd=folder)
        return folder

    return make
