import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandcastle.tui.state.transcript import MAX_PIECE, cut


def pieces(text):
    found = []
    while parts := cut(text):
        found.append(parts[0])
        text = parts[1]
    return [*found, text]


@pytest.mark.parametrize(
    "expected",
    [
        ["one\n\n", "two"],
        ["\n\none\n"],
        ["```py\na\n\nb\n```\n\n", "after"],
        ["````\n```\n\nstill code\n````\n\n", "after"],
        ["- item\n\n  its second paragraph\n\n", "- next"],
        ["```inline``` code\n\n", "after"],
    ],
)
def test_it_cuts_between_blocks_and_never_within_one(expected):
    assert pieces("".join(expected)) == expected


def test_a_long_listing_stays_code_in_every_piece():
    lines = [f"x = {number}\n" for number in range(1000)]
    found = pieces("```python\n" + "".join(lines))
    assert len(found) > 1
    assert all(piece.startswith("```python\n") for piece in found)
    assert "".join(piece.removeprefix("```python\n") for piece in found) == "".join(lines)


@given(st.lists(st.sampled_from(["\n", " ", "word", "x" * 900, "```", " " * 900, "~~~"]), max_size=40))
def test_every_piece_is_bounded_and_no_word_is_lost(parts):
    text = "".join(parts)
    found = pieces(text)
    assert max(map(len, found)) <= MAX_PIECE
    assert "".join(found).count("x") >= text.count("x")
