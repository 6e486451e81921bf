import pytest

from tests.lab.laptop import Laptop
from tests.lab.ports import run_dev_server


@pytest.fixture(scope="package")
def pair(sealed_world, tmp_path_factory):
    """A laptop with the sandboxes `one` and `two`. Each serves on 3000, at `pair.urls[NAME]`."""
    laptop = Laptop(tmp_path_factory.mktemp("pair"), sealed_world)
    laptop.start("one")
    laptop.start("two")
    laptop.urls = {name: run_dev_server(laptop, name, 3000) for name in ("one", "two")}
    yield laptop
    laptop.kill_daemon()
    laptop.clean_up()
