"""`conda_install.py CHANNEL SPEC FOLDER`. A program of its own, since its library is fetched only for it."""

import asyncio
import os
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


def main(channel: str, spec: str, folder: str) -> int:
    try:
        asyncio.run(install(channel, spec, Path(folder)))
    except Exception as error:  # rattler's errors share no base
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads cannot be stopped, and one that wakes while Python shuts down crashes the process.
    os._exit(main(*sys.argv[1:]))
