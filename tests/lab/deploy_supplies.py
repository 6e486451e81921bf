"""Fetches, before the seal, Vercel's and Cloudflare's command-line tools and a Node that runs them."""

import asyncio
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.lab.supplies import cached

PACKAGE = {
    "dependencies": {"vercel": "64.0.2", "wrangler": "4.173.1"},
    # Only `vercel sandbox` loads this, and some mirrors lack the release that vercel pins.
    "overrides": {"sandbox": "4.5.0"},
}
# Wrangler needs a newer Node than Debian's.
NODE = "nodejs 24.*"


def node():
    """A conda environment with `bin/node`. It finds its libraries wherever it is copied."""

    async def install(folder, cache):
        import rattler

        packages = await rattler.solve(
            ["conda-forge"],
            [NODE],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            packages, folder, cache_dir=cache / "packages", execute_link_scripts=False, show_progress=False
        )

    def make(folder):
        with tempfile.TemporaryDirectory() as cache:
            asyncio.run(install(folder, Path(cache)))
        for unused in ("include", "share", "conda-meta"):
            shutil.rmtree(folder / unused, ignore_errors=True)

    return cached("node", NODE, make)


def deploy_clients():
    """`node_modules/.bin/` has `vercel` and `wrangler`."""

    def make(folder):
        (folder / "package.json").write_text(json.dumps(PACKAGE))
        npm = ["npm", "install", "--loglevel=error", "--ignore-scripts", "--no-audit", "--no-package-lock"]
        subprocess.run([*npm, "--prefix", folder], check=True, stdout=subprocess.DEVNULL)

    return cached("deploy-clients", PACKAGE, make)


if __name__ == "__main__":
    node()
    if shutil.which("npm"):
        deploy_clients()
