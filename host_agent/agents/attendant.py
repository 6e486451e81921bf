"""Does in the sandbox what a conversation's state calls for, and feeds the agent's output back to it."""

import asyncio
import contextlib
import logging
import time
from typing import NoReturn

from host_agent.agents.changes import Changes
from host_agent.agents.conversation import Conversation
from host_agent.agents.runs import RunLostError, Runs
from host_agent.agents.state import Run
from host_agent.errors import HostError

_ATTEMPTS = 20
_RETRY_SECONDS = 0.5


class Attendant:
    def __init__(self, conversation: Conversation, runs: Runs, changes: Changes) -> None:
        self._conversation = conversation
        self._runs = runs
        self._changes = changes

    async def attend(self) -> NoReturn:
        while True:
            await self._changes.until(lambda: bool(self._conversation.state.run))
            try:
                await self._see_through(self._run.id)
            except Exception:  # the host's disk may be full, and the state says where to carry on
                logging.exception("A conversation was held up")
                await asyncio.sleep(5)

    @property
    def _run(self) -> Run:
        assert self._conversation.state.run
        return self._conversation.state.run

    async def _see_through(self, run: str) -> None:
        """The agent can kill the commands that serve it, or use up its processes, and still be at work."""
        failures, offset = 0, self._conversation.journal.offset
        while True:
            try:
                await self._serve(run)
                status, errors = await self._runs.last_words(run)
                break
            except HostError as error:
                failures = failures + 1 if offset == self._conversation.journal.offset else 1
                offset = self._conversation.journal.offset
                if isinstance(error, RunLostError) or failures == _ATTEMPTS:
                    status, errors = "lost", str(error)
                    with contextlib.suppress(HostError):
                        await self._runs.end(run)
                    break
                await asyncio.sleep(_RETRY_SECONDS)
        self._conversation.run_ended(status, errors)
        with contextlib.suppress(HostError):
            await self._runs.remove(run)

    async def _serve(self, run: str) -> None:
        if not self._run.started:
            await self._runs.start(run, self._run.argv)
            with self._conversation.step() as step:
                step.run.started, step.run.started_at = True, time.time()
        try:
            async with asyncio.TaskGroup() as tasks:
                steering = tasks.create_task(self._steer(run))
                offset = self._conversation.journal.offset
                async with contextlib.aclosing(self._runs.follow(run, offset)) as output:
                    async for lines, offset in output:
                        self._conversation.read(lines, offset)
                steering.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _steer(self, run: str) -> None:
        while not self._run.retiring:
            deadline = self._conversation.deadline()
            if deadline and time.time() >= deadline:
                self._conversation.give_up()
            elif self._run.outbox:
                await self._runs.send(run, self._run.sent, self._run.outbox[0])
                with self._conversation.step() as step:
                    del step.run.outbox[0]
                    step.run.sent += 1
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(deadline and deadline - time.time()):
                        await self._changes.next()
        await self._runs.end(run)
