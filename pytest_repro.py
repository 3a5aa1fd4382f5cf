"""The entry point that pytest loads wherever repro-matrix is installed.

It imports `harness` only for --repro, since a team may have a module of that name.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add_option = parser.getgroup("repro", "repro-matrix").addoption
    add_option("--repro", action="store_true", help="Also collect each cell of the matrix as a test.")
    add_option(
        "--repro-stack", action="append", default=[], metavar="NAME", help="A group, a stack or a glob."
    )
    add_option("--repro-runner", action="append", default=[], metavar="NAME", help="A runner of matrix.yaml.")
    add_option("--repro-backend", metavar="NAME", help="local (default), docker or current.")
    add_option("--repro-matrix", metavar="FILE", help="Default: the matrix.yaml in this folder or a parent.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.repro:
        major_version = int(pytest.__version__.split(".")[0])
        if major_version < 8:
            raise pytest.UsageError(f"--repro needs pytest 8 or newer, and this is {pytest.__version__}.")
        from harness.pytest_plugin.collecting import CellsPlugin

        config.addinivalue_line("markers", "repro: a cell of the matrix")
        config.pluginmanager.register(CellsPlugin(config), "repro-cells")
        return
    for option in ("stack", "runner", "backend", "matrix"):
        if config.getoption(f"--repro-{option}"):
            raise pytest.UsageError(f"--repro-{option} selects cells, and only --repro collects them.")
