from sandcastle.git.diffs import ChangedFile, Diff
from sandcastle.tui.state.polling import MAX_FILES, by_file


def test_files_are_told_apart_whatever_they_hold_or_are_called(offline_laptop):
    laptop = offline_laptop
    laptop.write("a b/c.txt", "diff --git a/x b/x\n++ plus\n")
    laptop.write("picture", b"\0\1")
    laptop.git("mv", "README.md", "moved.md")
    laptop.git("add", ".")
    paths = ["a b/c.txt", "moved.md", "picture"]
    files = by_file(Diff([ChangedFile(path, 0, 0) for path in paths], laptop.git("diff", "--cached")))
    assert [(file.path, file.added) for file in files] == list(zip(paths, [2, 0, 0], strict=True))
    assert files[0].lines[-2:] == ["+diff --git a/x b/x", "+++ plus"]
    assert "rename from README.md" in files[1].lines
    assert files[1].paths == ["README.md", "moved.md"]
    assert "Binary files" in files[2].lines[-1]


def test_what_is_left_out_is_said():
    files = by_file(Diff([], "diff --git a/x b/x\n@@\n+x\n" * (MAX_FILES + 50)))
    assert len(files) == MAX_FILES + 1
    assert "sc diff" in files[-1].lines[0]
