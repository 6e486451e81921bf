import pytest

from tests.lab.laptop import Laptop


@pytest.fixture(scope="module")
def shared_laptop(sealed_world, tmp_path_factory):
    laptop = Laptop(tmp_path_factory.mktemp("policy"), sealed_world)
    laptop.start("box")
    yield laptop
    laptop.clean_up()


@pytest.fixture
def box(shared_laptop, world):
    """A running sandbox whose accepted allowlist is `allowed.test`."""
    shared_laptop.write(".sc/allowlist.txt", "allowed.test\n")
    shared_laptop.sc("policy", "apply")
    return shared_laptop
