"""The map from the old side's lines to the new side's, and the changes between them."""

import random
from pathlib import PurePath

import pytest

from harness.analysis.edits.edit import SourceEdit
from harness.core.location import Location
from harness.sides.source_tree import SourceTree
from harness.sides.sources import named_source

MAIN = PurePath("main.py")


@pytest.fixture
def edit_of(tmp_path):
    def make(old, new):
        for name, text in (("old", old), ("new", new)):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / MAIN).write_bytes(text if isinstance(text, bytes) else text.encode())
        return SourceEdit(named_source("../old", tmp_path / "new"), SourceTree(tmp_path / "new"))

    return make


def old_lines_of(edit):
    return {location.line: text for change in edit.changes for location, text in change.old_lines.items()}


@pytest.mark.parametrize("seed", range(30))
def test_each_statement_is_found_after_insertions_renames_and_one_edit(edit_of, seed):
    chance = random.Random(seed)
    old = ["v0 = 1", *(f"v{index} = f{index}(v{chance.randrange(index)}, {index})" for index in range(1, 10))]
    renamed = chance.sample(range(9), 2)
    edited = chance.choice([index for index in range(1, 10) if index not in renamed])
    new = []
    new_line_of = {}
    for index, line in enumerate(old):
        new += chance.choices(["", "# Why.", "import os"], k=chance.randrange(3))
        text = line.replace(f", {index})", ", -1)") if index == edited else line
        for number in renamed:
            text = text.replace(f"v{number}", f"w{number}")
        new.append(text)
        new_line_of[index + 1] = len(new)

    edit = edit_of("\n".join(old), "\n".join(new))

    assert {line: edit.new_location(Location(MAIN, line)).line for line in new_line_of} == new_line_of
    changed = {line: text for line, text in old_lines_of(edit).items() if text}
    assert changed == {new_line_of[edited + 1]: old[edited]}


@pytest.mark.parametrize(
    "new",
    [
        'def f(a):\n    """Say why."""\n    return g(\n        a, "x",\n    )  # So.\n',
        b"\xef\xbb\xbfdef f(a):\r\n\treturn g(a, 'x')\r\n",
    ],
)
def test_layout_comments_and_line_ends_change_no_statement(edit_of, new):
    assert edit_of("def f(a):\n    return g(a, 'x')\n", new).changes == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f(g(a), b)", "f(g(a, b))"),
        ("x[1:]", "x[:1]"),
        ("f(1)", "f(1.0)"),
        ("f(1)", "f(True)"),
        ("a - b", "b - a"),
    ],
)
def test_statements_with_the_same_words_may_differ(edit_of, old, new):
    assert old_lines_of(edit_of(f"y = {old}", f"y = {new}")) == {1: f"y = {old}"}


def test_code_that_cannot_be_parsed_has_no_partner(edit_of):
    assert edit_of("x = 1", "x = (").new_location(Location(MAIN, 1)) is None
