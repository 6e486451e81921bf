from typing import get_args

import pytest
from rich.style import Style

from sandcastle.tui.drawing.entries import entry_lines
from sandcastle.tui.drawing.theme import DARK
from sandcastle.tui.state.transcript import Entry, Kind


def text_of(entry, width=60, unfolded=False):
    return "\n".join(
        line.text.rstrip() for line in entry_lines(entry, width, DARK, unfolded=unfolded)
    ).strip()


@pytest.mark.parametrize("unfolded", [False, True])
@pytest.mark.parametrize("kind", get_args(Kind.__value__))
def test_text_from_a_sandbox_stays_text(kind, unfolded, hostile):
    lines = entry_lines(Entry(kind, hostile, hostile, hostile), 700, DARK, unfolded=unfolded)
    text = "".join(line.text for line in lines)
    assert text.isprintable()
    for literal in ("[bold]a[/bold]", "[@click=app.quit]b[/]", "<a href=", "\\x1b]52;c;", "\\u202e"):
        assert literal in text
    styles = [segment.style or Style() for line in lines for segment in line]
    assert not any(style.link or style.meta for style in styles)


def test_markdown_is_drawn_and_a_link_shows_where_it_leads():
    entry = Entry("text", "# Title\n**bold** [docs](https://example.com)\n- item")
    assert text_of(entry).split() == ["Title", "bold", "docs", "(https://example.com)", "•", "item"]


def test_a_tool_call_is_folded_until_it_is_opened():
    entry = Entry("tool", "make\nmake test", "Bash", "\x1b[32mone\x1b[0m\n10%\r100%\nthree\nfour\n")
    assert text_of(entry) == "● Bash make…\n  └ one\n    100%\n    … 2 more lines"
    assert text_of(entry, unfolded=True).split()[3:] == [
        "make",
        "make",
        "test",
        "└",
        "one",
        "100%",
        "three",
        "four",
    ]


@pytest.mark.parametrize("kind", ["prompt", "tool", "shell", "diff", "error"])
@pytest.mark.parametrize(
    "text", ["x" * 64_000, "x\n" * 32_000, ("漢" * 900 + "\n") * 70], ids=["wide", "tall", "both"]
)
def test_an_entry_of_any_size_fits_the_width_and_folds_to_a_few_screens(kind, text):
    lines = entry_lines(Entry(kind, text, "title", text), 60, DARK, unfolded=False)
    assert 1 < len(lines) < 100
    assert max(line.cell_length for line in lines) <= 60


def test_a_table_is_drawn_unless_its_padded_cells_are_too_many():
    assert "|" not in text_of(Entry("text", "|a|b|\n|-|-|\n|1|2|"))
    assert text_of(Entry("text", "|a" * 200 + "\n" + "|-" * 200 + "\n" + "x\n" * 590)).count("x") == 590


@pytest.mark.parametrize("text", [">" * 30 + " deep", "[1]: https://example.com", "\n\n"])
def test_markdown_that_draws_as_nothing_is_shown_as_written(text):
    assert entry_lines(Entry("text", text, joined=True), 60, DARK, unfolded=False)
    assert text_of(Entry("text", text)) == text.strip()
