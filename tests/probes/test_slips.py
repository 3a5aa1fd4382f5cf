"""Reading alone finds the names and the modules of the team's own that are not there, and no others."""

import json

import pytest

from harness.analysis.imports.dangling import DanglingImports
from harness.analysis.imports.order import ImportGraph
from harness.analysis.source.reading import read_source
from harness.analysis.undefined_names import undefined_names
from harness.formats.places import place_text
from harness.sides.source_tree import SourceTree


def graph_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return ImportGraph(read_source(folder, ()), [folder])


def undefined_in(folder, name, text):
    (units,) = graph_of(folder, {name: text}).files.values()
    return {name: place_text(location) for name, location in undefined_names(units).items()}


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.mark.parametrize(
    ("text", "undefined"),
    [
        ("x = 1\nprint(np.nan)", {"np": "a.py:2"}),
        ("def f(rate):\n    return rate\ndef g(speed):\n    return rate", {"rate": "a.py:4"}),
        ("class A:\n    size = 1\n    def f(self):\n        return size", {"size": "a.py:4"}),
        ("def f():\n    global x\n    x = 1\ndef g():\n    return x", {}),
        ("def f(x):\n    return lambda: [x + y for y in x]", {}),
        ("[y := 1 for x in 'a']\nprint(y, __file__, _('a'))", {}),
        ("from lib import *\nprint(x)", {}),
        ("globals()['x'] = 1\nprint(x)", {}),
        ("try:\n    text\nexcept NameError:\n    pass", {}),
        ("from __future__ import annotations\ndef f(x: Later) -> Later:\n    pass", {}),
        ("def f():\n    x: Later = 1", {}),
        ("try:\n    import a.b\nexcept Exception as error:\n    print(error)\nprint(a)", {}),
    ],
)
def test_a_name_is_undefined_only_if_nothing_can_give_it(tmp_path, text, undefined):
    assert undefined_in(tmp_path, "a.py", text) == undefined


def test_the_cells_of_a_notebook_share_their_names(tmp_path):
    text = notebook("%matplotlib inline\nx = 1", "display(x)\nprint(y)")

    assert undefined_in(tmp_path, "a.ipynb", text) == {"y": "a.ipynb, cell 2, line 2"}


def test_a_notebook_that_runs_another_may_have_any_name(tmp_path):
    assert undefined_in(tmp_path, "a.ipynb", notebook("%run other.ipynb", "print(y)")) == {}


@pytest.mark.parametrize(
    ("statement", "missing"),
    [
        ("import shop.gone", [("shop.gone", None)]),
        ("from shop.gone import price", [("shop.gone", None)]),
        ("from shop import gone", [("shop", "gone")]),
        ("from .prices import gone", [("prices", "gone")]),
        ("from . import gone", [("shop", "gone")]),
        ("from shop.prices import price, os, Tax", []),
        ("from shop import prices, NAME, fast", []),
        ("from shop.lazy import anything", []),
        ("from shop.starred import anything", []),
        ("from shop.fast import anything", []),
        ("import library.anything", []),
    ],
)
def test_an_own_import_dangles_only_if_nothing_can_give_it(tmp_path, statement, missing):
    files = {
        "shop/__init__.py": "NAME = 1",
        "shop/prices.py": "import os.path\nif os:\n    def price(): pass\nclass Tax: pass",
        "shop/lazy.py": "def __getattr__(name): pass",
        "shop/starred.py": "from library import *",
        "shop/fast.cpython-311-x86_64-linux-gnu.so": "",
        "shop/page.py": statement,
    }

    found = DanglingImports(graph_of(tmp_path, files), SourceTree(tmp_path))

    assert [(dangling.module, dangling.name) for dangling in found] == missing
