"""Tests of naming every break in one round, through the real command."""

import pytest

from tests.support.projects import PYTHON
from tests.support.repositories import git
from tests.support.suite_team import GATE_WITH_TESTS, write_suite_team

GATE = ["gate", "--upgrade", "lib==2", "--upgrade", "other==2", "--python", PYTHON]
LIBRARY = """
class Table:
    def {method}(self): return 1
    def show(self{parameter}): return 2
def checked(value):
    if {refuses}: raise ValueError(f"refused {{value}}")
    return value
def table(name): return {{"plain": Table}}[checked(name)]()
"""
OTHER = """
def halve(number):
    if {refuses}: raise OverflowError("too large")
    return number // 2
"""
SHOP = """
import lib, other
def price(cents):
    cents = lib.checked(cents)
    return other.halve(cents)
"""
TWO_BREAKS = """
from own import NEW
def price(cents):
    cents = {False: cents}[NEW]
    return [cents // 2][NEW]
"""


@pytest.fixture
def team(project, index):
    old = LIBRARY.format(method="rows", parameter=", wide=False", refuses=False)
    index.wheel("lib", "1", module="unused", files={"lib.py": old})
    new = LIBRARY.format(method="records", parameter="", refuses=True)
    index.wheel("lib", "2", module="unused", files={"lib.py": new})
    for version in (1, 2):
        index.wheel(
            "other", str(version), module="spare", files={"other.py": OTHER.format(refuses=version > 1)}
        )
    project.write("requirements.txt", "lib==1\nother==1")
    project.write("shop.py", SHOP)
    return project


def blame_by_line(run):
    causes = run.gate["causes"]
    assert all(cause["proved"] for cause in causes)
    return {cause["used_at"][0]: [move["package"] for move in cause["blame"]] for cause in causes}


@pytest.mark.slow
def test_each_break_of_a_script_is_a_cause_with_its_own_blame(team):
    team.write(
        "job.py",
        """
        import lib, shop
        print(shop.price(10))
        table = lib.table("plain")
        table.rows()
        table.show(wide=True)
        table.show()
        if hasattr(table, "rows"):
            table.rows()
        """,
    )

    run = team.repro(*GATE, "--script", "job.py")

    assert run.code == 1
    assert blame_by_line(run) == {
        "shop.py:3": ["lib"],
        "shop.py:4": ["other"],
        "job.py:3": ["lib"],
        "job.py:4": ["lib"],
        "job.py:5": ["lib"],
    }


@pytest.mark.slow
def test_a_test_names_the_later_breaks_of_its_function_also_after_an_edit(project):
    team = write_suite_team(project)
    team.write("shop.py", TWO_BREAKS)
    team.write("tests/test_shop.py", "import shop\ndef test_price():\n    assert shop.price(10) == 5")
    git(team.root, "init")
    git(team.root, "add", "--all")
    git(team.root, "commit", "--message", "Before the edit")
    team.write("shop.py", f'"""Prices."""{TWO_BREAKS}')

    run = team.repro(*GATE_WITH_TESTS)

    assert [cause["used_at"] for cause in run.gate["causes"]] == [["shop.py:4"], ["shop.py:5"]]
    assert not any(cause["edit"] or cause["may_be_edit"] for cause in run.gate["causes"])


@pytest.mark.slow
def test_code_that_has_the_network_does_not_run_past_its_failure(team):
    team.write("job.py", "import shop\nshop.price(10)\nprint('it went' + ' on')")

    run = team.repro(*GATE, "--script", "job.py", "--network")

    assert [cause["used_at"] for cause in run.gate["causes"]] == [["shop.py:3"]]
    assert not any("it went on" in log.read_text() for log in run.out.glob("logs/script-*@to.log"))
