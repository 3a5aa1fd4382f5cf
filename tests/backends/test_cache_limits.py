"""REPRO_KEEP_FREE, on a disk that really is too small."""

import pytest

from tests.support.projects import FAILS, PYTHON

pytestmark = pytest.mark.slow


def test_a_matrix_larger_than_the_disk_runs_with_a_reserve(project, index, small_disk):
    prefix, caches = small_disk
    for version in range(1, 6):
        index.wheel("lib", f"{version}.0", padding=15 * 2**20)
    project.matrix(f"stacks: {{s: {{python: {PYTHON}, packages: {{lib: [1.0, 2.0, 3.0, 4.0, 5.0]}}}}}}")
    for name in ("one", "two"):
        project.case(name, f"import time\ntime.sleep(0.2)\nimport lib\n{FAILS}")
    arguments = ["run", "--stack", "s", "--jobs", "3"]

    without_reserve = project.repro(*arguments, prefix=prefix, **caches)
    assert without_reserve.code == 3
    assert "No space left on device" in without_reserve.output
    run = project.repro(*arguments, prefix=prefix, REPRO_KEEP_FREE="25M", **caches)

    assert run.code == 0
    assert len(run.cells) == 10
    assert run.output.count("installing") == 5
