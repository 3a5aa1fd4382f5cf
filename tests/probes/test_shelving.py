"""A large source's functions are parsed again when they are needed, and nothing that is read changes."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.conditions import Branches
from harness.analysis.names.reading import read_uses
from harness.analysis.source import reading
from harness.analysis.source.reading import Source, Unit, read_source
from harness.analysis.source.shelving import is_shelved
from tests.support.projects import PYTHON

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def every_source_is_large(monkeypatch):
    monkeypatch.setattr(reading, "LEAST_SHELVED_SOURCE", 0)


def shelved(source):
    units = zip(source.units, source.parsed_here(), strict=True)
    return replace(source, units=[replace(unit, settled=parsed) for unit, parsed in units])


@pytest.mark.parametrize(
    "text",
    [
        "def f(a): return a.b",
        "x = 1\n\n@g\ndef f(\n a='é'\n):\n '''One\ntwo'''\n return f'{a.b!r}'  # end\n\ny = 2\n",
        "class A:\n\tclass B:\n\t\tdef f(self):\n\t\t\tdef g(): return 1\n\t\t\treturn g\n\tz = 1",
        "class A:\n \\\n def f(self):\n  return 1",
        "def f():\n return 1 \\\n\ny = 2",
        "\x0c\ndef f():\n return '\x0c\u2028'\ndef g():\n return 2",
    ],
)
def test_a_shelved_tree_equals_the_parsed_one(text):
    (unit,) = shelved(Source([Unit(Path("a.py"), text)])).units

    tree = unit.parsed.tree
    assert any(map(is_shelved, ast.walk(tree)))
    assert ast.dump(tree, include_attributes=True) == ast.dump(ast.parse(text), include_attributes=True)
    assert ast.unparse(tree) == ast.unparse(ast.parse(text))


@pytest.mark.parametrize("line", ["import a", "importlib.import_module('a')", "os.environ['A'] = '1'"])
def test_a_function_with_a_step_of_the_imports_keeps_its_nodes(line):
    (unit,) = shelved(Source([Unit(Path("a.py"), f"def f():\n {line}")])).units

    assert not any(map(is_shelved, ast.walk(unit.parsed.tree)))


@pytest.mark.parametrize("folder", ["bench/script_corpus", "harness/resolve"])
def test_the_same_uses_are_read(folder):
    def described(source):
        read = read_uses(ImportGraph(source, [ROOT]), standard=True)
        branches = Branches(PYTHON)
        return [
            (
                (use.location, ast.dump(use.node), use.value.names, use.steps, len(use.owner.references)),
                (use.is_reached(branches), use.protection_from(["Exception"], branches)),
            )
            for use in (*read.uses, *read.mentions)
        ]

    whole = described(read_source(ROOT / folder, ()))

    assert len(whole) > 100
    assert described(shelved(read_source(ROOT / folder, ()))) == whole


def test_two_sides_share_the_tree_of_a_file_only_if_it_is_the_same():
    old = shelved(Source([Unit(Path("a.py"), "a = 1"), Unit(Path("b.py"), "a = 1")]))
    new = shelved(Source([Unit(Path("a.py"), "a = 1"), Unit(Path("b.py"), "a = 2")]))

    assert new.units[0].parsed is old.units[0].parsed
    assert old.units[1].parsed is not old.units[0].parsed
    assert ast.unparse(new.units[1].parsed.tree) == "a = 2"
