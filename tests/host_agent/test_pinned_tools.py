import pytest
from aiohttp import web

from host_agent import pinned_tools
from host_agent.api.shipped import PACKAGE
from host_agent.errors import HostError


def test_a_package_that_is_not_the_pinned_one_is_refused_and_leaves_nothing(world, tmp_path, monkeypatch):
    name, _, version = (PACKAGE / "pins/claude.txt").read_text().split()[0].partition("==")
    wheel = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"

    async def index(request):
        return web.Response(text=f'<a href="/{wheel}">{wheel}</a>', content_type="text/html")

    world.sites["tampered.test"] = index
    monkeypatch.setenv("PIP_CERT", str(world.ca_file))
    with pytest.raises(HostError, match="DO NOT MATCH THE HASHES"):
        pinned_tools.fetch("claude", tmp_path, "https://tampered.test/simple/")
    assert [file.suffix for file in tmp_path.iterdir()] == [".lock"]
