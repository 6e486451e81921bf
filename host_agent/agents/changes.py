import asyncio
from collections.abc import Callable


class Changes:
    """Wakes every task that waits on the conversations."""

    def __init__(self) -> None:
        self._next = asyncio.Event()

    def announce(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def next(self) -> None:
        await self._next.wait()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self.next()
