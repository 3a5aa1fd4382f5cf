"""A program that installs conda-forge packages into a folder. It runs apart, so that Ctrl-C can end it.

python -m harness.resolve.conda FOLDER SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler

from harness.system.cache import cache_folder


async def install(folder: Path, specs: list[str]) -> None:
    channel = os.environ.get("REPRO_CONDA_CHANNEL", "conda-forge")
    cache = cache_folder("conda")
    gateway = rattler.Gateway(cache_dir=cache / "index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], specs, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as failure:
        print(f"error: {failure}", flush=True)
        os._exit(1)
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
