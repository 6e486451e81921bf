import json

import pytest

from tests.lab import mcp_servers
from tests.lab.agents import model
from tests.lab.fence import Fence
from tests.lab.laptop import Laptop
from tests.lab.model import give_keys

__all__ = ["model"]

TRACKER_CONFIG = """
[mcp_servers.tracker]
url = "https://tracker.test/mcp"
headers = { Authorization = "Bearer ${TRACKER_TOKEN}" }
policy = "tracker.json"
"""
POLICY = {
    "version": "1",
    "default": "deny",
    "tools": {
        "search": {"arguments": {"project": {"one_of": ["shop"]}}},
        "abilities": "allow",
        "close_issue": "ask",
        "delete_project": {"action": "deny", "reason": "Only people delete projects"},
        "resume": {"limits": [{"counter": "resume_rate", "window": "hour", "max": 3, "scope": "grant"}]},
    },
    "resources": ["wiki://public/*"],
}


@pytest.fixture(scope="module")
def running_tracker(sealed_world):
    tracker = mcp_servers.Tracker(sealed_world)
    sealed_world.permanent_sites |= {"tracker.test": tracker.site, "sdk.test": mcp_servers.sdk_site}
    yield tracker
    del sealed_world.permanent_sites["tracker.test"], sealed_world.permanent_sites["sdk.test"]
    tracker.close()


@pytest.fixture
def tracker(running_tracker, world):
    running_tracker.ran.clear()
    running_tracker.received.clear()
    return running_tracker


@pytest.fixture(scope="module")
def equipped(sealed_world, running_tracker, tmp_path_factory):
    """Ends with its module, since an agent that is left running calls the tracker again later."""
    laptop = Laptop(tmp_path_factory.mktemp("tools"), sealed_world)
    laptop.write(".sc/config.toml", TRACKER_CONFIG + mcp_servers.NOTES_CONFIG)
    laptop.write(".sc/tracker.json", json.dumps(POLICY))
    laptop.write(".sc/notes.py", mcp_servers.NOTES)
    give_keys(laptop)
    laptop.sc("secret", "set", "TRACKER_TOKEN", "--domain", "tracker.test", stdin=mcp_servers.TOKEN)
    laptop.start("box")
    yield Fence(laptop)
    laptop.clean_up()


@pytest.fixture
def box(equipped, world):
    """One sandbox with the tracker and the notes, which a module's tests share."""
    equipped.news()
    before = equipped.diagnostics()
    yield equipped
    assert not equipped.diagnostics().removeprefix(before)
