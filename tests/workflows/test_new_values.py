"""`repro new` finds the first value that differs between two sides on which a script ends well."""

import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest

from harness.backends.current import CurrentBackend, active_python
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.workflows.authoring.assertions import MESSAGE
from harness.workflows.authoring.reducing import ReductionSides
from harness.workflows.authoring.silent_values import first_changed_value
from tests.support.projects import ROOT

# The scripts find 1 in `side()` on the good side, and 2 on the bad one.
START = "import os, random\ndef side():\n    return int(os.environ['SIDE'])\n"


class NumberedSide(CurrentBackend):
    """This Python as a side, which tells its scripts its number."""

    def __init__(self, number):
        super().__init__(active_python(ROOT), Facts(), Activity(), 1)
        self._number = number

    def execute(self, job, sink):
        return super().execute(replace(job, variables={"SIDE": str(self._number)}), sink)


@pytest.fixture
def sides(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CURRENT_PYTHON", sys.executable)
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    return ReductionSides("mine", 60, Facts(), bad=NumberedSide(2), good=NumberedSide(1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "assertion"),
    [
        ("noise = random.random()\nfirst = side()\nsecond = first + 1", "assert first == 1,"),
        ("def main():\n    print(f'{len([])} and {side() / 2:.2f}')\nmain()", "isclose(side() / 2, 0.5,"),
        ("rows = []\nlist.append(rows, side())", "assert rows == [1],"),
        ("row = {'price': 1}\nrow['price'] += side()", "assert row == {'price': 2},"),
        ("cannot_be_asserted = {side()}\ntotal = sum(cannot_be_asserted)", "assert total == 1,"),
        ("rows = [0] * 500 + [side()] + [0] * 400", "assert rows == [0, 0,"),
        (
            "rows = [1000.0] * 900\nrows[500] += side()\nrows = [int(row) for row in rows]",
            "assert rows == [1000,",
        ),
        ("price = '1.5' + '0' * side()", "assert price == '1.50',"),
        ("gap = float('nan') if side() == 1 else 0.0", "assert math.isnan(gap),"),
    ],
)
def test_the_first_steady_value_that_differs_is_asserted(sides, code, assertion):
    case = first_changed_value(Path("train.py"), f"{START}{code}\n", sides).with_assertion()

    assert assertion in case
    assert "_repro" not in case
    assert sides.run_on_good(case).succeeded
    assert sides.run_on_bad(case).find(MESSAGE)


def test_rounding_and_versions_do_not_count_and_the_environment_gets_no_file(sides):
    code = "rate = 1 + side() * 1e-6\nversion = f'1.{side()}.0'\n"

    with pytest.raises(SetupError, match="no value that two runs"):
        first_changed_value(Path("train.py"), START + code, sides)

    assert not list(Path(sysconfig.get_path("purelib")).glob("*repro_watch*"))
    assert not Path(sys.prefix, "lines-run").exists()
