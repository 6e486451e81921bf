import asyncio
import os
import tty

from host_agent.guest import processes


def test_a_slow_reader_gets_all_that_a_terminal_held_at_the_exit(monkeypatch):
    monkeypatch.setattr(processes, "_TRAILING_OUTPUT_SECONDS", 0)
    written = b"x" * 70_000  # more than the pipe takes
    terminal, inner = os.openpty()
    tty.setraw(inner)

    async def read():
        process = processes.Process()
        process.attach_terminal(terminal)
        for end in process.child_ends:
            os.close(end)
        process.exit_code, shown = asyncio.Future(), b""
        async for chunk in process.output(process.stdout):
            shown += chunk
            if chunk == b"first":
                await asyncio.to_thread(os.write, inner, written)
                process.exit_code.set_result(0)
                await asyncio.sleep(0.1)
        process.close()
        return shown

    # `inner` stays open, as it does under a background child.
    os.write(inner, b"first")
    assert asyncio.run(read()) == b"first" + written
    os.close(inner)
