"""Measures the listing of many cells, and a cell that prints much output."""

import sys
from pathlib import Path

from bench.measuring import REPRO, TOX, Measurement, measure

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
HEADER = f"""\
# /// script
# requires-python = "=={PYTHON}.*"
# [tool.repro]
# title = "A bug"
# signature = "the bug"
# applies = {{}}
# affected = {{}}
# ///
"""
NOISY_SCRIPT = """\
block = ("x" * 99 + "\\n") * 1000
for step in range(3000):
    print(block + "the bug" if step == 1500 else block, flush=True)
raise SystemExit(1)
"""


def measure_scale(folder: Path) -> dict[str, float]:
    """Return the seconds and megabytes of each measurement, by its name."""
    (folder / "repros").mkdir(parents=True, exist_ok=True)
    for number in range(10):
        (folder / f"repros/case{number}.py").write_text(HEADER + NOISY_SCRIPT)
    figures = {}
    for cell_count in (1000, 10_000):
        listing = _list_cells(folder, cell_count)
        figures[f"list {cell_count}"] = listing.seconds
        figures[f"list {cell_count} MB"] = listing.megabytes
    figures["tox list"] = _list_tox_environments(folder).seconds
    figures["noisy MB"] = _run_noisy_cell(folder).megabytes
    return figures


def _list_cells(folder: Path, cell_count: int) -> Measurement:
    # Each of the ten cases also has its reported stack.
    versions = ", ".join(f"1.{number}" for number in range(cell_count // 10 - 1))
    (folder / "matrix.yaml").write_text(
        f"stacks: {{s: {{python: {PYTHON}, packages: {{lib: [{versions}]}}}}}}"
    )
    listing = measure(REPRO, "list", folder=folder)
    assert listing.output.count("\n") == cell_count + 1
    return listing


def _list_tox_environments(folder: Path) -> Measurement:
    cases = ",".join(f"case{number}" for number in range(10))
    libraries = ",".join(f"lib{number}" for number in range(100))
    (folder / "tox.ini").write_text(
        f"[tox]\nenv_list = {{{cases}}}-{{{libraries}}}\n[testenv]\nskip_install = true\n"
    )
    listing = measure(TOX, "list", folder=folder)
    assert listing.output.count("lib") == 1000
    return listing


def _run_noisy_cell(folder: Path) -> Measurement:
    # It exits 0 only if the signature was found.
    command = [REPRO, "run", "case0", "--stack", "reported"]
    return measure(*command, folder=folder, variables={"REPRO_CACHE_DIR": str(folder / "cache")})
