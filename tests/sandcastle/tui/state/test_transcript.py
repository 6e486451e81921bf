import pytest
from hypothesis import given
from hypothesis import strategies as st

from host_agent.api.agent_events import Prompted, Text, ToolCall, TurnEnded, TurnStarted
from sandcastle.tui.state import transcript as module
from sandcastle.tui.state.transcript import MAX_PIECE, Transcript, split_markdown


def numbered(*events):
    return [event.model_copy(update={"number": number}) for number, event in enumerate(events, 1)]


def shown(*batches):
    transcript = Transcript()
    for batch in batches:
        transcript.apply(batch)
    return [(entry.kind, entry.text, entry.state) for entry in transcript.entries]


def test_a_replay_doubles_nothing():
    events = numbered(Prompted(turn=1, text="hi"), Text(block="a", text="hel"), Text(block="a", text="lo"))
    assert shown(events[:2], events) == [("prompt", "hi", "done"), ("text", "hello", "done")]


def test_a_queued_message_takes_its_place_when_its_turn_comes():
    events = numbered(
        Prompted(turn=1, text="first"),
        Prompted(turn=2, text="second"),
        Text(turn=1, block="a", text="reply"),
        TurnEnded(turn=1, outcome="done"),
        TurnStarted(turn=2),
    )
    assert [text for _, text, _ in shown(events[:3])] == ["first", "reply"]
    assert [text for _, text, _ in shown(events)] == ["first", "reply", "second"]


def test_a_stop_says_what_was_not_sent_and_ends_the_running_call():
    events = numbered(
        Prompted(turn=1, text="first"),
        ToolCall(turn=1, call="c", tool="Bash", summary="make"),
        Prompted(turn=3, text="second"),
        TurnEnded(turn=3, outcome="interrupted", reason="It stopped."),
        TurnEnded(turn=1, outcome="interrupted"),
    )
    assert shown(events)[1:] == [
        ("tool", "make", "failed"),
        ("prompt", "second", "done"),
        ("note", "Not sent. It stopped.", "done"),
        ("note", "Interrupted.", "done"),
    ]


def test_the_oldest_entries_make_room(monkeypatch):
    monkeypatch.setattr(module, "MAX_ENTRIES", 100)
    transcript = Transcript()
    events = numbered(*(Text(block=str(number), text=str(number)) for number in range(1000)))
    transcript.apply(events[:900])
    assert len(transcript.entries) <= 100
    transcript.apply(events[900:])
    assert len(transcript.entries) <= 100
    assert [entry.text for entry in transcript.entries] == [str(n) for n in range(transcript.dropped, 1000)]


def test_a_block_of_only_white_space_makes_no_entry():
    events = numbered(*(Text(block=block, text=text) for block, text in zip("abbb", "\nx y", strict=True)))
    assert shown(events) == [("text", "x y", "done")]


def pieces(text):
    found = []
    while parts := split_markdown(text):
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
def test_markdown_is_split_between_blocks_and_never_within_one(expected):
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
