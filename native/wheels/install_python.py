"""install_python.py PLATFORM VERSION FOLDER: unpacks conda-forge's Python for any platform, such as linux-aarch64."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install_python(platform, version, folder):
    # The solver would otherwise take the platform to have no C library.
    glibc = rattler.GenericVirtualPackage(
        rattler.PackageName("__glibc"), rattler.Version("2.28"), rattler.BuildString("0")
    )
    wanted, platforms = [f"python {version}.*"], [platform, "noarch"]
    records = await rattler.solve(["conda-forge"], wanted, platforms=platforms, virtual_packages=[glibc])
    await rattler.install(records, folder, platform=rattler.Platform(platform), show_progress=False)


if __name__ == "__main__":
    platform, version, folder = sys.argv[1:]
    asyncio.run(install_python(platform, version, Path(folder).resolve()))
    os._exit(0)  # rattler's threads are still running, and may crash an interpreter that is shutting down
