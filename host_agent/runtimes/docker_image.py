"""Builds a sandbox's image on the host, with no clone or secret in it, and caches it by content."""

import hashlib
import shutil
import tempfile

from host_agent import pinned_tools
from host_agent.api.files import locked
from host_agent.api.launch import Launch, LaunchEvent
from host_agent.api.shipped import SHIPPED
from host_agent.errors import HostError
from host_agent.layout import Layout
from host_agent.runtimes.base import Report
from host_agent.runtimes.docker_cli import docker

_SOURCES = [SHIPPED / "container/Dockerfile", SHIPPED / "container/profile.sh"]


def ensure_image(layout: Layout, launch: Launch, report: Report) -> str:
    image = launch.image
    standard = (SHIPPED / "container/packages.txt").read_text().split() if image.standard_tools else []
    arguments = [
        f"--build-arg=BASE={image.base}",
        f"--build-arg=PACKAGES={' '.join(standard)}",
        f"--build-arg=PROJECT_PACKAGES={' '.join(sorted(set(image.packages)))}",
    ]
    content = [*arguments, pinned_tools.folder_of("uv", layout.tools).name]
    content += [source.read_text() for source in _SOURCES]
    digest = hashlib.sha256("\0".join(content).encode()).hexdigest()[:16]
    tag = f"sandcastle:{digest}"
    with locked(layout.volatile.parent / f"image-{digest}.lock"):
        if docker("images", "--quiet", tag):
            return tag
        report(LaunchEvent(step="Building the image (once on each host)"))
        uv = pinned_tools.fetch("uv", layout.tools, launch.python_index)
        with tempfile.TemporaryDirectory() as context:
            for source in (*_SOURCES, uv / "bin/uv", uv / "bin/uvx"):
                shutil.copy(source, context)
            try:
                # The host's network, so that the engine needs no bridge and no firewall rules.
                docker("build", "--network=host", "--force-rm", "-t", tag, *arguments, context, timeout=None)
            except HostError as error:
                raise HostError(f"{error}\nCheck `image` and `packages` in .sc/config.toml.") from None
    return tag
