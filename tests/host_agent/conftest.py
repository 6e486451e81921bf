import h2
import h11
import hpack
import hyperframe
import pytest
import wsproto

from tests.lab.fence import Fence
from tests.lab.laptop import Laptop
from tests.lab.origins import H2_ADDRESS, h2_origin


@pytest.fixture(scope="session")
def shared_fence(sealed_world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fence")
    laptop = Laptop(folder, sealed_world)
    laptop.start("box")
    fence = Fence(laptop)
    fence.add_libraries(h2, hpack, hyperframe, h11, wsproto)
    with h2_origin(sealed_world, folder, "h2.test"):
        yield fence
    laptop.clean_up()


@pytest.fixture
def fence(shared_fence, world):
    """A sandbox that is allowed nothing. `h2.test` speaks HTTP/2, and every other site HTTP/1.1."""
    world.addresses["h2.test"] = [H2_ADDRESS]
    shared_fence.allow()
    shared_fence.news()
    before = shared_fence.diagnostics()
    yield shared_fence
    assert not shared_fence.diagnostics().removeprefix(before)
