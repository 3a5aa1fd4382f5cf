"""Each use, import and match has the columns of its span, as they are in the team's own text."""

import json
from pathlib import Path

import pytest

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.reading import read_uses
from harness.analysis.source.reading import read_source


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_graph():
    return ImportGraph(read_source(Path.cwd(), ()), ())


def spanned(text, located):
    """Return the text that each location spans. One without an end ends in "..."."""
    pieces = []
    for location in (entry.location for entry in located):
        line = text.split("\n")[location.line - 1].encode()
        piece = line[location.column : location.end_column].decode()
        pieces.append(piece if location.end_column else f"{piece}...")
    return pieces


@pytest.mark.parametrize(
    ("code", "spans"),
    [
        ("x = 1 + lib.sub.value", ["lib.sub.value"]),
        ("print('é', lib.run(lib.MODE))", ["lib.MODE", "lib.run(lib.MODE)"]),
        ("x = lib.run(1,\n    2)", ["lib.run(1,..."]),
        ("(lib.read()\n    .head(3))", ["lib.read()", "head(3)"]),
        ("x = getattr(lib, 'value')", ["getattr(lib, 'value')"]),
    ],
)
def test_a_use_spans_its_name_or_its_call(code, spans):
    text = f"import lib\n{code}"
    Path("app.py").write_text(text, "utf-8")

    assert spanned(text, read_uses(read_graph()).uses) == spans


@pytest.mark.parametrize(
    ("code", "spans"),
    [
        ("import a, b.c as d", ["a", "b.c as d"]),
        ("if x:\n    from a import b, c", ["from a import b, c", "b", "c"]),
        ("from a import (\n    b)", ["from a import (...", "from a import (..."]),
        ("a = importlib.import_module('a')", ["importlib.import_module('a')"]),
    ],
)
def test_an_import_spans_its_name_or_else_its_statement(code, spans):
    Path("app.py").write_text(code)

    assert spanned(code, read_graph().uses) == spans


@pytest.mark.parametrize(
    "cell",
    [
        "\n!ls\nimport os, lib\n%time x = lib.run(1)",
        "    import os, lib\n    x = lib.run(1)",
        "%%time\nimport os, lib\nx = lib.run(1)",
    ],
)
def test_columns_in_a_notebook_are_those_of_the_cell_as_it_was_typed(cell):
    cells = [{"cell_type": "code", "source": source} for source in ("pass", cell)]
    Path("app.ipynb").write_text(json.dumps({"cells": cells}))
    graph = read_graph()

    located = [*graph.uses, *read_uses(graph).uses]

    assert spanned(cell, located) == ["os", "lib", "lib.run(1)"]
    assert {(str(entry.location.path), entry.location.cell) for entry in located} == {("app.ipynb", 2)}


def test_a_line_that_matches_a_pattern_spans_its_first_match():
    text = "x = 1\nif x:\n    save('é', 'a.h5', 'b.h5')"
    Path("app.py").write_text(text, "utf-8")

    lines = list(read_source(Path.cwd(), ()).lines_matching([r"\w\.h5"]))

    assert spanned(text, lines) == ["a.h5"]
    assert lines[0].code == "save('é', 'a.h5', 'b.h5')"
