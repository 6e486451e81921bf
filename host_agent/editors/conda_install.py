"""`conda_install.py CHANNEL SPEC FOLDER`. A program of its own, since its library is fetched only for it."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(channel: str, spec: str, folder: Path) -> None:
    cache = folder.with_name("cache")
    records = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # No script of a package runs on the host.
    await rattler.install(records, folder, cache_dir=cache, execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except Exception as error:  # rattler's errors share no base
        sys.exit(str(error))
