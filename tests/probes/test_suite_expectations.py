"""How an edit of a test is read, where its old version cannot run."""

import pytest

from harness.probes.tests.expectations import SuiteCode, edit_of_a_test
from harness.sides.source_tree import SourceTree

OLD = """
TOLERANCE = 0.01

def check(found):
    assert found.shape == (2,)

def test_it():
    rows = np.array([1, 2], dtype=np.float_)
    expected = [0.5, 1.0]
    found = shop.half(rows)
    check(found)
    assert found["lr"] == pytest.approx(expected, abs=TOLERANCE)

def test_another():
    assert shop.third(3) == 1
"""


def edit_after(tmp_path, before, after):
    """Return the names of what holds for `test_it` once a text in its file is replaced."""
    assert before in OLD
    statements = []
    for name, text in (("old", OLD), ("new", OLD.replace(before, after))):
        file = tmp_path / name / "test_a.py"
        file.parent.mkdir()
        file.write_text(text)
        statements.append(SuiteCode(SourceTree(file.parent), []).statements_of(file, "test_it"))
    return {name for name, holds in vars(edit_of_a_test(*statements)).items() if holds}


@pytest.mark.parametrize(
    ("before", "after"),
    [("np.float_", "np.float64"), ("found", "result"), ('"lr"', '"learning_rate"'), ("(3) == 1", "(6) > 0")],
)
def test_a_port_changes_nothing_that_a_test_expects_or_gives(tmp_path, before, after):
    assert edit_after(tmp_path, before, after) == set()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0.01", "0.5"),
        ("[0.5, 1.0]", "[0, 1]"),
        ("== (2,)", "!= (2,)"),
        ("abs=", "rel="),
        ("    check(found)", "    if found.any(): check(found)"),
        ("    check(found)", "    return\n    check(found)"),
    ],
)
def test_a_tolerance_an_expected_value_and_a_way_around_change_a_check(tmp_path, before, after):
    assert edit_after(tmp_path, before, after) == {"changes_a_check"}


@pytest.mark.parametrize("line", ["    check(found)\n", "    assert found.shape == (2,)"])
def test_a_check_is_also_dropped_with_its_helper(tmp_path, line):
    assert "drops_a_check" in edit_after(tmp_path, line, "    pass\n")


def test_another_literal_outside_the_checks_is_another_input(tmp_path):
    assert edit_after(tmp_path, "[1, 2]", "[1, 4]") == {"changes_inputs"}
