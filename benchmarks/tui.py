"""The TUI's speed, through a real terminal: scripts/test lab .venv/bin/python benchmarks/tui.py

Each time runs from a write to the terminal until an emulator at its other end shows the result.
"""

import itertools
import os
import select
import statistics
import tempfile
import time
from pathlib import Path

from pyghostty import Terminal

from host_agent.agents.journal import Journal
from host_agent.agents.state import State, Step
from host_agent.api import agent_events as events
from tests.lab.agents import on_terminal
from tests.lab.laptop import Laptop
from tests.lab.mirrors import open_mirrors
from tests.lab.model import Say, ScriptedModel, give_keys
from tests.lab.world import World

ROWS, COLUMNS = 40, 120
MESSAGES = 2000
RUNS = 7
IDLE_SECONDS = 30
REPLY = """## Step {0}

The `total` of cart {0} ignored **quantities**, so it was too low whenever an item was there twice.

- Multiply by the quantity
- Keep the rounding as it is

```python
def total(items):
    return sum(item.price * item.quantity for item in items)  # {0}
```

End of reply {0}.

"""


class Window:
    def __init__(self, laptop):
        self.opened = time.perf_counter()
        self.tui = on_terminal(laptop, size=(ROWS, COLUMNS))
        self.screen = Terminal(COLUMNS, ROWS)

    def read(self, seconds):
        if ready := select.select([self.tui.child_fd], [], [], seconds)[0]:
            self.screen.feed(os.read(self.tui.child_fd, 1 << 20))
        return ready

    def wait_for(self, condition):
        deadline = time.perf_counter() + 60
        while not condition(text := self.screen.text()):
            assert time.perf_counter() < deadline, text
            self.read(1)
        return time.perf_counter()

    def rest(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self.read(left)

    def time(self, keys, condition):
        began = time.perf_counter()
        os.write(self.tui.child_fd, keys.encode())
        return self.wait_for(condition) - began

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.tui.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def close(self):
        self.tui.sendcontrol("q")
        self.tui.read()


def showing(words):
    return lambda text: words in text


def store_long_conversation(laptop):
    """Written with the host's own journal, since a thousand real turns would take many minutes."""
    [root] = laptop.home.glob(".local/state/sandcastle/hosted/*")
    (root / "conversations").mkdir(exist_ok=True)
    journal = Journal(root / "conversations/1.jsonl")
    step = Step(State(id=1, agent="claude", title="The long one"), 0, 0)
    for number in range(MESSAGES // 2):
        turn, name = step.next_number, str(number)
        for event in (
            events.Prompted(text=f"Fix cart {number}"),
            events.TurnStarted(),
            events.ToolCall(call=name, tool="Bash", summary="pytest"),
            events.ToolResult(call=name, output="test_cart.py passed\n" * 20),
            *(events.Text(block=name, text=line) for line in REPLY.format(number).splitlines(keepends=True)),
            events.TurnEnded(outcome="done"),
        ):
            step.emit(event, turn)
    journal.store(step)


class Pause:
    """Holds the scripted model back for one of its 20 ms waits."""

    def __init__(self):
        self.is_set = itertools.chain([False], itertools.repeat(True)).__next__


def report(what, seconds, target):
    usual, slow = statistics.median(seconds), sorted(seconds)[int(len(seconds) * 0.95)]
    print(f"{what:42} median {usual * 1000:5.0f} ms, 95% {slow * 1000:5.0f} ms  ({target})", flush=True)


def open_long_conversation(window):
    window.wait_for(showing("You said: hello"))
    window.time("\x0e", showing("The long one"))
    window.tui.send("\x1b[F")
    window.rest(0.5)
    return window.time("\r", showing(f"End of reply {MESSAGES // 2 - 1}."))


def opening(laptop):
    painted, cpu, opened = [], [], []
    for _ in range(RUNS):
        window = Window(laptop)
        painted.append(window.wait_for(showing("F1 Chat")) - window.opened)
        cpu.append(window.cpu_seconds())
        opened.append(open_long_conversation(window))
        window.close()
    report("First paint", painted, "target 1 s")
    report("  of which the TUI's own CPU", cpu, "no target")
    report(f"Opening {MESSAGES:,} messages", opened, "target 1 s")


def scrolling(window):
    for name, keys in (("page", "\x1b[5~"), ("wheel notch", "\x1b[<64;60;10M")):
        times = []
        for _ in range(100):
            before = window.screen.text()
            times.append(window.time(keys, before.__ne__))
            window.rest(0.05)
        report(f"Scrolling up a {name}", times, "smoothly")


def typing_while_streaming(window, model):
    words = "".join(map(REPLY.format, range(100))).split(" ")
    model.on("stream", Say("Streaming now.\n\n", *(part for word in words for part in (f"{word} ", Pause()))))
    window.time("stream\r", showing("Streaming now."))
    times, typed = [], ""
    for letter in "qwxz" * 40:
        typed = typed + letter if len(typed) < 60 else letter
        if len(typed) == 1:
            window.time("\x15", showing("!command"))
        times.append(window.time(letter, showing(f"│ {typed}")))
        window.rest(0.07)
    assert "Working" in window.screen.text(), "the reply ended too soon"
    report("A key's echo while a reply streams", times, "target 50 ms")
    window.time("\x1b", showing("Interrupted"))


def idling(window):
    window.rest(2)
    before = window.cpu_seconds()
    window.rest(IDLE_SECONDS)
    print(f"{'Idle':42} {(window.cpu_seconds() - before) / IDLE_SECONDS:.1%} of a core  (target 3%)")


def main(folder):
    world = World(folder)
    open_mirrors(world)
    laptop, model = Laptop(folder / "laptop", world), ScriptedModel(world)
    give_keys(laptop)
    laptop.start("box")
    laptop.sc("stop")
    store_long_conversation(laptop)
    laptop.start("box")
    laptop.sc("prompt", "--new", "hello")
    opening(laptop)
    window = Window(laptop)
    open_long_conversation(window)
    scrolling(window)
    typing_while_streaming(window, model)
    idling(window)
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    window.close()
    laptop.clean_up()


if __name__ == "__main__":
    main(Path(tempfile.mkdtemp()))
