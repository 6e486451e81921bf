import json
import os

import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.mcp import outputs
from sandcastle.mcp.outputs import MAX_SHOWN, Capture, Outputs, read_output
from sandcastle.mcp.project import ServedProject


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "my state"))
    return ServedProject.at(tmp_path)


@pytest.mark.parametrize("character", ["a", "é", "🏰"])
def test_text_is_cut_only_past_the_limit(project, character):
    kept = Outputs(project)
    assert kept.text("fits", character * MAX_SHOWN) == character * MAX_SHOWN and not kept.links
    whole = f"<{character * (MAX_SHOWN - 1)}>"
    head, gap, tail = kept.text("long", whole).split("\n")
    assert (head, tail) == (whole[:5000], whole[-5000:]) and f"{len(whole.encode()):,} bytes" in gap
    assert read_output(project, kept.links[0].uri) == whole.encode()


def test_escapes_count_towards_the_limit_and_the_file_has_a_limit_too(project, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_KEPT", 50_000)
    capture = Capture("stdout.txt", kept := Outputs(project))
    for piece in [b"\x1b" * 7000] * 10 + [b"the end"]:
        capture.write(piece)
    text = capture.text()
    assert len(text) < MAX_SHOWN + 300 and "\x1b" not in text and text.endswith("\\x1bthe end")
    assert "The first" in text and read_output(project, kept.links[0].uri) == b"\x1b" * 50_000


def test_a_long_list_goes_whole_into_a_file(project):
    kept, items = Outputs(project), [{"n": f"{n:091}"} for n in range(150)]
    assert kept.first("list.jsonl", items) == items[:100]
    assert list(map(json.loads, read_output(project, kept.links[0].uri).splitlines())) == items


def test_only_this_projects_outputs_can_be_read(project, tmp_path):
    own = Outputs(project).save("own", b"own")
    (tmp_path / "other").mkdir()
    others = Outputs(ServedProject.at(tmp_path / "other")).save("others", b"others")
    (private := tmp_path / "private").write_text("private")
    own.with_name("link").symlink_to(private)
    climbing = f"{own.parent.as_uri()}/{os.path.relpath(private, own.parent)}"
    for uri in (
        private.as_uri(),
        others.as_uri(),
        own.with_name("link").as_uri(),
        climbing,
        "file:///%00",
        "//[",
    ):
        with pytest.raises(SandcastleError, match="not a file that a tool returned"):
            read_output(project, uri)
    assert read_output(project, own.as_uri()) == b"own"


def test_old_files_are_cleared(project):
    old, recent = (Outputs(project).save("file", b"") for _ in range(2))
    os.utime(old.parent, (0, 0))
    Outputs(project).save("file", b"")
    assert recent.exists() and not old.exists()
