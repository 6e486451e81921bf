"""The chat of a stopped sandbox, given its events by hand."""

import contextlib
import re
from unittest import mock

import pytest

from host_agent.api.agent_events import AgentQuestion, Asked, Prompted
from sandcastle.state import records
from tests.lab.tui import piloted, using

pytestmark = pytest.mark.slow


@contextlib.asynccontextmanager
async def chatting(laptop):
    tree = laptop.repo
    record = records.Record(
        **{"id": "0" * 12, "name": "box", "created": 0, "state": "stopped", "token": "x", "branch": "sc/box"},
        **{
            "repository": tree / ".git",
            "working_tree": tree,
            "base_commit": "",
            "placement": {"on": "local"},
        },
    )
    async with using(laptop, (80, 24)) as user:
        records.add(record)
        await user.sees("Message Claude Code")
        chat = user.app.sandboxes.selected.chat
        chat._prompt, chat._request = mock.Mock(), mock.Mock()
        yield user, chat


def ask(user, chat, text, *options):
    number = chat.transcript.last_event + 1
    chat.transcript.apply([Asked(number=number, questions=[AgentQuestion(text=text, options=list(options))])])
    user.app.background.changed()


@piloted
async def test_a_long_question_and_its_options_can_be_read_whole_on_a_small_screen(offline_laptop):
    words = [f"q{number}." for number in range(160)]
    wide, tall = [f"w{number}." for number in range(30)], [f"t{number}." for number in range(150)]
    async with chatting(offline_laptop) as (user, chat):
        chat.transcript.apply([Prompted(number=turn, turn=turn, text="more") for turn in range(1, 5)])
        ask(user, chat, " ".join(words), " ".join(wide), " ".join(tall))
        await user.sees("? q0.", "PgDn more")
        unread, pages = {*words, *wide, *tall}, 0

        def reads_more():
            new = unread & set(re.findall(r"\w+\.", user.screen))
            unread.difference_update(new)
            return new

        while await user.until(reads_more, "the next page") and unread:
            await user.press("pagedown")
            pages += 1
        await user.press(*["pageup"] * pages)
        await user.sees("? q0.", "3 queued", "Waiting for you")


@pytest.mark.parametrize("earlier_question", [False, True])
@piloted
async def test_only_what_was_begun_under_a_question_answers_it(offline_laptop, earlier_question):
    async with chatting(offline_laptop) as (user, chat):
        if earlier_question:
            ask(user, chat, "Go on?")
            await user.sees("Go on?")
        await user.type("also fix")
        ask(user, chat, "Which?", "Red", "Blue")
        await user.sees("Which?", "Not an answer")
        await user.type(" the docs\n")
        await user.until(lambda: chat._prompt.called, "the message")
        chat._prompt.assert_called_once_with("also fix the docs")
        assert chat.question

        await user.type("2")
        await user.stops_seeing("Not an answer")
        await user.type("\n")
        await user.stops_seeing("Which?")
        agents = mock.Mock()
        chat._request.call_args.args[0](agents)
        agents.answer.assert_called_once_with(0, chat.transcript.last_event, ["Blue"])
