"""Markers, on a Python of which only the minor version may be known."""

import pytest

from harness.core.markers import marker_holds, needs_in_force, pythons_where
from harness.core.model import Need


@pytest.mark.parametrize(
    ("marker", "python", "holds"),
    [
        ("python_version < '3.10'", "3.9", True),
        ("python_version < '3.10'", "3.10", False),
        ("python_full_version >= '3.9.2'", "3.9", True),
        ("python_full_version >= '3.9.2'", "3.9.1", False),
        ("python_full_version < '3.11.3'", "3.11", False),
        ("python_full_version == '3.11.*'", "3.11", True),
        ("sys_platform == 'win32'", "3.11", False),
        ("extra == 'cpu'", "3.11", False),
    ],
)
def test_a_minor_version_stands_for_its_newest_patch(marker, python, holds):
    assert marker_holds(marker, python) is holds


def test_extras_and_groups_count_where_they_are_chosen():
    assert marker_holds("extra == 'cpu'", "3.11", frozenset(["docs", "cpu"]))
    assert marker_holds("'dev' in dependency_groups", "3.11", groups=frozenset(["dev"]))
    assert not marker_holds("'dev' in dependency_groups", "3.11", groups=frozenset())


def test_needs_and_pythons_are_chosen_by_the_same_rule():
    marker = "python_full_version >= '3.9.2' and python_version < '3.11'"

    assert pythons_where(marker) == {"3.9", "3.10"}
    assert needs_in_force([Need("a", marker=marker)], "3.9") == [Need("a")]
    assert needs_in_force([Need("a", marker=marker)], "3.11") == []
