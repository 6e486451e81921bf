"""Fixtures for tests of the real agents. A test module, or its conftest, imports those that it uses."""

import os
import signal

import pytest

from tests.lab.laptop import Laptop
from tests.lab.model import ScriptedModel, give_keys
from tests.lab.terminal import Terminal
from tests.lab.waiting import wait_until

each_agent = pytest.mark.parametrize("agent", ["claude", "codex"])


@pytest.fixture(scope="module")
def keyed_box(sealed_world, tmp_path_factory):
    """A laptop with both keys and one sandbox, `box`, on the baseline alone. A module's tests share it."""
    laptop = Laptop(tmp_path_factory.mktemp("agents"), sealed_world)
    give_keys(laptop)
    laptop.start("box")
    yield laptop
    laptop.clean_up()


@pytest.fixture
def model(world):
    return ScriptedModel(world)


def on_terminal(laptop, *arguments, size=(30, 100)):
    """An `sc` command on a terminal of its own."""
    program, *rest = laptop.command
    options = {"dimensions": size, "encoding": "utf-8", "codec_errors": "replace", "timeout": 60}
    return Terminal(program, [*rest, *arguments], cwd=laptop.repo, env=laptop.env, **options)


def crash_host_agent(laptop):
    """Which also cuts every link to it. Returns once another has taken its place."""
    crashed = laptop.host_pid("agent")
    os.kill(crashed, signal.SIGKILL)
    wait_until(lambda: laptop.host_pid("agent") != crashed, "a new host agent")
