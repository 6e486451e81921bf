"""Drives the TUI in this process with Textual's pilot, as a laptop's user."""

import asyncio
import contextlib
import functools
import os
import time
from unittest import mock

from textual import events

from sandcastle.tui.app import Tui


def piloted(test):
    """Lets a test be a coroutine."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.bells = 0

    @property
    def screen(self):
        return "\n".join(line.text.rstrip() for line in self.app.screen._compositor.render_strips())

    async def until(self, condition, what=""):
        """The time only bounds a failure."""
        deadline = time.monotonic() + 90
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.screen}"
            await asyncio.sleep(0.1)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.screen.__contains__, texts)), texts)

    async def stops_seeing(self, text):
        await self.until(lambda: text not in self.screen, f"{text} to go")

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """All at once, as a terminal delivers fast typing. A newline is Enter."""
        for character in text:
            named = {"\n": ("enter", "\r"), " ": ("space", " "), "\b": ("backspace", "\x7f")}
            self.app.post_message(events.Key(*named.get(character, (character, character))))
        await self.pilot.pause()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def choose(self, label):
        """In the dialog that is open, with the arrow keys."""
        await self.sees(label)
        options = self.app.screen.query_one("OptionList")
        while not (options.highlighted_option and label in options.highlighted_option.prompt.plain):
            await self.press("down")
        await self.press("enter")

    async def click(self, text):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        widget, region = self.app.get_widget_at(line.index(text), y)
        await self.pilot.click(widget, offset=(line.index(text) - region.x, y - region.y))

    async def new_conversation(self, title):
        await self.press("f1", "ctrl+n")
        await self.choose(f"New, with {title}")
        await self.sees(f"Give {title} a task")


@contextlib.asynccontextmanager
async def using(laptop, size=(120, 40), folder=None):
    with mock.patch.dict(os.environ, laptop.env, clear=True):
        app = Tui(folder or laptop.repo)
        async with app.run_test(size=size, notifications=True) as pilot:
            user = User(pilot)
            app.bell = lambda: setattr(user, "bells", user.bells + 1)
            await user.until(lambda: app.sandboxes.loaded, "the list of sandboxes")
            if (box := app.sandboxes.selected) and box.connection.record.state == "running":
                await user.until(lambda: box.logged_in is not None and app.focused, "the sandbox")
            yield user
