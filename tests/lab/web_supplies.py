"""Fetches, before the seal, the dev servers and the editor that the browser tests use."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from host_agent.editors.downloads import CODE_SERVER_VERSION
from tests.lab.supplies import cached


def frameworks():
    """`node_modules/` has Vite and its template, and `python/` has Django."""
    javascript, python = ["vite@7", "create-vite@8"], "django==5.2.*"

    def make(folder):
        npm = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", folder]
        subprocess.run([*npm, *javascript], check=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-warn-conflicts", "--target", folder / "python", python], check=True)

    return cached("frameworks", (javascript, python), make)


def conda_channel():
    """code-server and what it needs. Empty if this machine's mirror has no build for its processor."""

    async def solve(cache):
        import rattler
        from rattler.exceptions import SolverError

        try:
            return await rattler.solve(
                ["conda-forge"],
                [f"code-server =={CODE_SERVER_VERSION}"],
                gateway=rattler.Gateway(cache_dir=cache),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
        except SolverError:
            if os.uname().machine == "x86_64":
                raise
            return []

    def make(folder):
        with tempfile.TemporaryDirectory() as cache:
            packages = [json.loads(record.to_json()) for record in asyncio.run(solve(Path(cache)))]
        for subdir in ("linux-64", "linux-aarch64", "noarch"):
            (folder / subdir).mkdir()
            index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
            for package in (package for package in packages if package["subdir"] == subdir):
                name = package.pop("fn")
                urllib.request.urlretrieve(package.pop("url"), folder / subdir / name)
                del package["channel"]
                index["packages.conda" if name.endswith(".conda") else "packages"][name] = package
            (folder / subdir / "repodata.json").write_text(json.dumps(index))

    return cached("conda", CODE_SERVER_VERSION, make)


if __name__ == "__main__":
    conda_channel()
    if os.getuid() == 0 or shutil.which("npm"):
        frameworks()
