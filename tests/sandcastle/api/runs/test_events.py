from hypothesis import given
from hypothesis import strategies as st

from sandcastle.api.runs.events import MAX_LINE, Output, Progress, ProgressFilter


def sift(*chunks):
    sieve = ProgressFilter("stdout")
    events = [event for chunk in chunks for event in sieve.feed(chunk)] + list(sieve.end())
    output = b"".join(event.data for event in events if isinstance(event, Output))
    return output, [event for event in events if isinstance(event, Progress)]


def test_marked_lines_become_progress():
    text = b"a\n::progress 3/10 Reading\r\nb ::progress no\n::progress 2.5%\n::progress 404 pages"
    expected = [Progress("Reading", 3, 10), Progress("", 2.5, 100), Progress("404 pages")]
    assert sift(text) == (b"a\nb ::progress no\n", expected)


def test_a_prompt_with_no_newline_is_not_held_back():
    assert list(ProgressFilter("stderr").feed(b"Name: ")) == [Output("stderr", b"Name: ")]


def test_an_endless_marked_line_is_plain_output():
    line = b"::progress " + b"x" * MAX_LINE
    assert list(ProgressFilter("stdout").feed(line)) == [Output("stdout", line)]


@given(
    st.lists(st.sampled_from([b"::progress ", b"::pro", b":", b"\n", b"\xff", b"x", b"y" * 2100])),
    st.integers(1, 40),
)
def test_where_the_stream_is_cut_makes_no_difference(parts, size):
    whole = b"".join(parts)
    lines = whole.splitlines(keepends=True)
    plain = [each for each in lines if not each.startswith(b"::progress ") or len(each) > MAX_LINE]
    output, progress = sift(*(whole[at : at + size] for at in range(0, len(whole), size)))
    assert (output, len(progress)) == (b"".join(plain), len(lines) - len(plain))
    assert (output, progress) == sift(whole)
