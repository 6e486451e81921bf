import pytest

from benchmarks import origin, table
from tests.conftest import *  # noqa: F403 - the lab's fixtures


@pytest.fixture(scope="session")
def nginx(sealed_world, tmp_path_factory):
    with origin.serving(sealed_world, tmp_path_factory.mktemp("origin")):
        yield


@pytest.fixture
def online_laptop(nginx, world, laptop):
    """Its repository allows the origin's three names, and one of them has a secret."""
    world.addresses |= {domain: [origin.ADDRESS] for domain in origin.DOMAINS}
    laptop.commit(".sc/allowlist.txt", f"{origin.PLAIN}\n{origin.WITH_SECRET}\ntunnel {origin.TUNNELLED}\n")
    laptop.sc("secret", "set", "TOKEN", "--domain", origin.WITH_SECRET, stdin="made-up-" + "Zq7wK2pX" * 5)
    return laptop


@pytest.fixture
def sandboxed(online_laptop):
    online_laptop.start("box")
    return online_laptop


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write("\n".join(["", *table.lines(), "", ""]))
