import json
from types import SimpleNamespace

import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.git.copy import copy_out


def test_files_and_folders_go_both_ways(laptop):
    laptop.start("box")
    laptop.write("my data/é.bin", bytes(range(256)) * 4000)
    laptop.write("my data/run", "#!/bin/sh\n")
    (laptop.repo / "my data/run").chmod(0o755)
    (laptop.repo / "my data/link").symlink_to("run")
    laptop.sc("cp", "my data", "README.md", "box:in")
    laptop.sc("cp", "README.md", ":~/renamed")
    laptop.inside("in/my\\ data/link; cmp README.md ~/renamed; ln -s /etc in/out; git init -q in")

    assert "lead outside: .git, out." in laptop.sc("cp", ":in", "../back").stderr

    laptop.run("diff", "-r", "--no-dereference", "my data", "../back/my data")
    assert sorted(each.name for each in (laptop.folder / "back").iterdir()) == ["README.md", "my data"]
    assert "No such file or directory" in laptop.refused("cp", ":absent", ".")
    assert "One side must be in a sandbox" in laptop.refused("cp", "a", "b")


def entry(path, kind="file", content=b"spoilt", mode=0o644):
    return json.dumps([path, kind, mode, len(content)]).encode() + b"\n" + content


def copy(stream, target):
    """From a sandbox that answers with `stream`."""
    control = SimpleNamespace(
        call=lambda *_: SimpleNamespace(placeholders={}), output=lambda *_: iter([stream + b"null\n"])
    )
    copy_out(control, "out/.", str(target), Reporter())


@pytest.fixture
def target(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("safe")
    (tmp_path / "target").mkdir()
    (tmp_path / "target/old-link").symlink_to(tmp_path / "outside")
    (tmp_path / "target/file-link").symlink_to(tmp_path / "outside/file")
    (tmp_path / "target/hard-link").hardlink_to(tmp_path / "outside/file")
    yield tmp_path / "target"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["outside", "target"]
    assert [(each.name, each.read_text()) for each in (tmp_path / "outside").iterdir()] == [("file", "safe")]


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (entry("../outside/file"), "leads outside"),
        (entry("/outside/file"), "leads outside"),
        (entry("old-link/file"), "is in the way"),
        (entry("here", "link", b".") + entry("here/new"), "is in the way"),
        (entry(""), "is a folder"),
        (entry("x", "device"), "malformed"),
        (b'["x", "file", 0, 100]\nshort', "cut short"),
        (b'["x", "file", 0, 1000000000000000000]\n', "no room"),
        (b"[" * 100_000, "malformed"),
    ],
    ids=range(9),
)
def test_a_hostile_stream_is_refused(target, stream, message):
    with pytest.raises(SandcastleError, match=message):
        copy(stream, target)
    assert sorted(each.name for each in target.iterdir() if each.name != "here") == [
        "file-link",
        "hard-link",
        "old-link",
    ]


def test_links_in_the_way_are_replaced_and_not_written_through(target):
    copy(entry("file-link") + entry("hard-link", mode=0o6777), target)
    assert (target / "file-link").read_text() == (target / "hard-link").read_text() == "spoilt"
    assert not (target / "hard-link").stat().st_mode & 0o6022


@pytest.mark.parametrize("name", [".git", ".GIT", ".g\u200cit", "git~1", ".git. "])
def test_gits_own_files_are_left_out(target, name):
    copy(entry(f"{name}/hooks/pre-commit"), target)
    assert not (target / name).exists()


@pytest.mark.parametrize(
    ("link", "kept"),
    [
        ("../b", True),
        ("b/c", True),
        ("../..", False),
        ("/etc", False),
        ("up/..", False),
        ("../.git/config", False),
    ],
)
def test_only_links_that_stay_within_are_made(target, link, kept):
    copy(entry("a/link", "link", link.encode()), target)
    assert (target / "a/link").is_symlink() == kept
