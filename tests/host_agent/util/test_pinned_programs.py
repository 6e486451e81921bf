import pytest
from aiohttp import web

from host_agent.util import pinned_programs
from host_agent.util.errors import HostError
from host_agent.util.files import PACKAGE


def test_a_package_that_is_not_the_pinned_one_is_refused_and_leaves_nothing(world, tmp_path, monkeypatch):
    name, _, version = (PACKAGE / "pins/claude.txt").read_text().split()[0].partition("==")
    wheel = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"

    async def index(request):
        return web.Response(text=f'<a href="/{wheel}">{wheel}</a>', content_type="text/html")

    world.sites["tampered.test"] = index
    monkeypatch.setenv("PIP_CERT", str(world.ca_file))
    with pytest.raises(HostError, match="DO NOT MATCH THE HASHES"):
        pinned_programs.fetch("claude", tmp_path, "https://tampered.test/simple/")
    assert [file.suffix for file in tmp_path.iterdir()] == [".lock"]
