import threading

import pytest

from tests.lab.aws.instance import NeverBoots


@pytest.fixture
def api_laptop(ec2_laptop):
    """Its instances never boot."""
    ec2_laptop.cloud.make_instance = NeverBoots
    return ec2_laptop


@pytest.fixture
def kill_after(cloud):
    """Runs `sc`, and kills it when AWS has carried out `action` and not yet answered."""

    def run(laptop, action, *arguments):
        spawned = threading.Event()
        cloud.after[action] = lambda: (spawned.wait(), process.kill(), process.wait())
        with laptop.spawn(*arguments or ("start", "box", "-dy", "--on", "ec2")) as process:
            spawned.set()
            errors = process.stderr.read()
        assert process.returncode == -9, errors

    return run
