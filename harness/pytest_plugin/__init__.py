"""pytest loads this wherever the harness is installed, so it only adds options until one of them is given."""

import pytest

from harness.backends import BACKENDS


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("repro", "repro-matrix").addoption
    add("--repro", action="store_true", help="Also collect each cell of the matrix as a test.")
    add("--repro-stack", action="append", default=[], metavar="NAME", help="A group, a stack or a glob.")
    add("--repro-runner", action="append", default=[], metavar="NAME", help="A runner of matrix.yaml.")
    add("--repro-backend", choices=BACKENDS, help="Where scripts execute. Default: local.")
    add("--repro-matrix", metavar="FILE", help="Default: the matrix.yaml in this folder or a parent.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.repro:
        from harness.pytest_plugin.collecting import Cells

        config.addinivalue_line("markers", "repro: a cell of the matrix")
        config.pluginmanager.register(Cells(config), "repro-cells")
        return
    for option in ("stack", "runner", "backend", "matrix"):
        if config.getoption(f"--repro-{option}"):
            raise pytest.UsageError(f"--repro-{option} selects cells, and only --repro collects them.")
