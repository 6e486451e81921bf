import random
import sys

import pytest
from rich.style import Style

from sandcastle.tui.state.emulator import Emulator


def emulate(data, replies=None):
    reply = (replies if replies is not None else []).append
    emulator = Emulator((4, 20), ((0, 0, 0), (255, 255, 255)), reply, lambda: reply("bell"))
    emulator.feed(data.encode() if isinstance(data, str) else data)
    return emulator


@pytest.mark.parametrize(
    ("sequence", "attribute", "expected"),
    [
        ("31mx", "color", "color(1)"),
        ("38;2;1;2;3mx", "color", "#010203"),
        ("38:2::1:2:3mx", "color", "#010203"),
        ("48;5;200m\x1b[K", "bgcolor", "color(200)"),
        ("48;2;1;2;3m\x1b[K", "bgcolor", "#010203"),
    ],
)
def test_colours(sequence, attribute, expected):
    first, *_ = emulate(f"\x1b[{sequence}").frame().rows[0]
    assert getattr(first.style, attribute).name == expected


def test_wide_and_combined_characters_keep_their_columns():
    frame = emulate("漢e\u0301🙂|").frame()
    assert frame.rows[0].text.rstrip() == "漢e\u0301🙂|"
    assert (frame.rows[0].cell_length, frame.cursor) == (20, (6, 0))


def test_the_alternate_screen_gives_the_first_back_and_only_changed_rows_are_read():
    emulator = emulate("shell\x1b[?1049h\x1b[Heditor")
    assert emulator.frame().rows[0].text.rstrip() == "editor"
    emulator.feed(b"\x1b[?1049l\r\n\n")
    before = emulator.frame()
    emulator.feed(b"more")
    after = emulator.frame()
    assert [row.text.rstrip() for row in after.rows] == ["shell", "", "more", ""]
    assert after.rows[0] is before.rows[0]


def test_it_answers_queries_about_itself_and_none_about_the_clipboard_or_title():
    replies = []
    emulate("\x1b]52;c;?\x07\x1b]2;rm -rf\x07\x1b[21t" + "ab\x1b[6n\x1b]11;?\x07\x07", replies)
    assert replies == [b"\x1b[1;3R", b"\x1b]11;rgb:ffff/ffff/ffff\x07", "bell"]


def test_only_printable_text_and_plain_styles_come_out(hostile):
    for data in (hostile[120:].replace("\x1b[2J", ""), random.Random(0).randbytes(200_000)):
        rows = emulate(data).frame().rows
        assert any(row.text.strip() for row in rows)
        for row in rows:
            assert row.cell_length == 20
            assert all(c.isprintable() or "\ue000" <= c <= "\uf8ff" for c in row.text)
            assert not any((segment.style or Style()).link for segment in row)


def test_a_thread_can_still_draw_while_the_process_exits(offline_laptop):
    script = """import atexit
def draw():
    emulator.feed(b"still here")
    print(emulator.frame().rows[0].text.strip())
atexit.register(draw)  # the first to be registered runs last
from sandcastle.tui.state.emulator import Emulator
emulator = Emulator((2, 20), ((255, 255, 255), (0, 0, 0)), print, print)"""
    assert offline_laptop.run(sys.executable, "-c", script).stdout == "still here\n"
