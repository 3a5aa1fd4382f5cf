"""The rules of style that ruff cannot hold, on all of the project's own code."""

import pytest

from tests.support.plain_style import ROOT, complaints_about, own_files, repeated_class_names


@pytest.mark.parametrize(
    "code",
    [
        "names = [one.name for one in findings]",
        "old, new = read(a), read(b)",
        "notes = [note] * bool(too_deep)",
        "word = 'test' + 's' * (count > 1)",
        "word = 'a' if first else 'b' if second else 'c'",
        "def started():\n    'Since this was last asked.'",
    ],
)
def test_each_kind_of_dense_code_is_named(code):
    assert len(complaints_about(code)) == 1


@pytest.mark.parametrize(
    "code", ["old, new = new, old", "name, _, value = text.partition('=')", "line = '-' * width"]
)
def test_plain_code_is_not(code):
    assert complaints_about(code) == []


@pytest.mark.parametrize("folder", ["harness", "bench", "tests"])
def test_the_projects_own_code_is_plain(folder):
    complaints = []
    for path in own_files(ROOT / folder):
        for line, complaint in complaints_about(path.read_text()):
            complaints.append(f"{path.relative_to(ROOT)}:{line}: {complaint}")

    assert complaints == []


def test_a_class_name_has_one_meaning():
    assert repeated_class_names(own_files(ROOT / "harness")) == {}
