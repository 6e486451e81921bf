"""The laptop's side of `$SC_OUTPUT`, against a stand-in sandbox that can say anything."""

import json
from types import SimpleNamespace

import pytest

from sandcastle import SandcastleError
from sandcastle.api.runs import outputs
from sandcastle.api.runs.sessions import open_session


class Saying:
    """Lists `files`, and then sends them, or else the entries in `sent`."""

    host = SimpleNamespace(record=SimpleNamespace(id="0" * 12))

    def __init__(self, files, sent=None):
        self.files = files
        self.sent = sent or [([path, "file", 0o644, len(data)], data) for path, data in files.items()]

    def run(self, *argv, **_):
        return json.dumps([[path, len(data)] for path, data in self.files.items()]).encode()

    def output(self, *argv, stdin):
        for entry, data in self.sent:
            if entry[0] in json.loads(stdin):
                yield json.dumps(entry).encode() + b"\n" + data
        yield b"null\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "laptop/results").mkdir(parents=True)
    return tmp_path / "laptop/results"


def download(folder, *said):
    return outputs.Outputs(folder, None, folder).download(Saying(*said))


@pytest.mark.parametrize("path", ["../escaped", "a/../../escaped", "{laptop}/escaped", "a\0b"])
def test_no_path_leads_out(folder, path):
    with pytest.raises(SandcastleError, match="outside"):
        download(folder, {path.format(laptop=folder.parent): b"x"})
    assert list(folder.parent.rglob("*")) == [folder]


def test_links_are_neither_made_nor_followed(folder):
    (folder.parent / "precious").write_text("kept")
    (folder / "up").symlink_to("..")
    (folder / "file").symlink_to("../precious")
    files = {"up/precious": b"x", "file": b"x", "link": b"..", ".GIT/config": b"x"}
    sent = [([path, "link" if path == "link" else "file", 0o4777, len(d)], d) for path, d in files.items()]
    returned = download(folder, files, sent)
    assert (returned.files, len(returned.left_out), returned.lost) == ([folder / "file"], 3, True)
    assert (folder.parent / "precious").read_text() == "kept"
    assert sorted(each.name for each in folder.iterdir()) == ["file", "up"]
    assert (folder / "file").lstat().st_mode & 0o7022 == 0


def test_a_file_larger_than_it_was_listed_is_not_taken(folder):
    with pytest.raises(SandcastleError, match="no room"):
        download(folder, {"a": b"x"}, [(["a", "file", 0o644, 2 * outputs.MAX_BYTES], b"x")])
    assert not list(folder.iterdir())


def test_the_limits_cost_only_what_is_past_them():
    wanted, left_out = outputs.choose([("a", outputs.MAX_BYTES), ("b", 1)])
    assert (wanted, left_out) == (["b"], ["a (past the limit of 1 GB in all)"])
    wanted, [left_out] = outputs.choose([(str(n), 0) for n in range(outputs.MAX_FILES + 1)])
    assert len(wanted) == 10_000 and left_out.startswith("10000 and all after it")


def test_runs_that_overlap_in_a_session_keep_each_others_work(folder, monkeypatch):
    monkeypatch.setattr(outputs.copy, "copy_in", lambda *_: [])  # the stand-in takes no files
    session = open_session("both", folder)
    start = {"a": b"old", "b": b"old", "deep/done": b"old", "disputed": b"old"}
    outputs.Outputs(None, session, folder).download(Saying(start))
    first, second = (outputs.Outputs(None, session, folder) for _ in range(2))
    for each in (first, second):
        each.upload(Saying({}))
    assert first.download(Saying(start | {"a": b"new", "disputed": b"new"})).names == ["a", "disputed"]
    assert second.download(Saying({"a": b"old", "b": b"new"})).names == ["b"]
    kept = {file.name: file.read_bytes() for file in session.folder.iterdir()}
    assert kept == dict.fromkeys(["a", "b", "disputed"], b"new")
