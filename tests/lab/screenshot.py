"""The run that `scripts/screenshot` pictures. The model is scripted; the agents and sandboxes are real."""

import asyncio
import re
import sys
import tempfile
import threading
from pathlib import Path

from tests.lab.laptop import Laptop
from tests.lab.mirrors import open_mirrors
from tests.lab.model import Edit, Run, Say, ScriptedModel, give_keys
from tests.lab.tui import using
from tests.lab.world import World

WRONG = "    return sum(price for price, quantity in lines)"
RIGHT = "    return sum(price * quantity for price, quantity in lines)"
TEST = """import unittest
from cart import total

class Cart(unittest.TestCase):
    def test_quantities(self):
        self.assertEqual(total([(5, 2)]), 10)
"""
REPLY = "`total` ignored each line's quantity. It now **multiplies** the price by it, and the test passes."


def prepare(folder):
    world = World(folder)
    open_mirrors(world)
    laptop, model = Laptop(folder / "laptop", world), ScriptedModel(world)
    laptop.commit("cart.py", f"def total(lines):\n{WRONG}\n")
    laptop.commit("test_cart.py", TEST)
    give_keys(laptop)
    for name, ttl in (("search", "4h"), ("upgrade", "1h"), ("fix-cart", "2h")):
        laptop.start(name, "--ttl", ttl)
    fix = (
        Run("cat cart.py"),
        Edit("cart.py", WRONG, RIGHT),
        Run("python3 -m unittest 2>&1 | tail -3 | grep ."),
    )
    model.on("total", *fix, Say(REPLY))
    model.on("search", Say("Looking.", threading.Event()))
    model.on("Upgrade", Run("curl https://packages.example.com"))
    laptop.sc("prompt", "-s", "search", "-d", "Add a search page")
    return laptop


async def picture(laptop):
    async with using(laptop, (116, 30)) as user:
        await user.type("The cart's total is wrong when someone buys two of a thing. Fix it.\n")
        await user.sees("multiplies", "finished")
        laptop.sc("prompt", "-s", "upgrade", "-d", "--agent", "codex", "Upgrade the dependencies")
        await user.sees("F8 to answer", "working")
        await user.pilot.pause(1)
        return user.app.export_screenshot(title="sc")


if __name__ == "__main__":
    laptop = prepare(Path(tempfile.mkdtemp()))
    svg = asyncio.run(picture(laptop))
    # The picture must not fetch a font from anywhere.
    Path(sys.argv[1]).write_text(re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", svg, flags=re.DOTALL))
    laptop.clean_up()
