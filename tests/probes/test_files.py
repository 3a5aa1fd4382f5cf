"""Every file that can run is read whole, in bounded memory, or is `unknown` by its name."""

import ast
import json
import marshal
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from harness.analysis.source import abridging, reading
from harness.analysis.source.reading import read_source
from harness.analysis.source.rebuilding import rebuilt
from harness.comparison.side_parsers import CandidatePythons, with_trees
from harness.core.model import Python
from harness.formats.places import place_text
from harness.guest.syntax import MARSHAL_FORMAT, flatten_tree
from tests.support.api import PlainSide, ask, broken_imports
from tests.support.projects import PYTHON, ROOT

LIBRARIES = Path(__file__).with_name("libraries")
ROWS = 6000
# Ways to write data in code: how each starts, the row that is repeated, and how it ends.
DATA_FORMS = {
    "tuples": ("DATA = [\n", '(1, -2.5e-3, "it\'s # [", None),\n', "]\n"),
    "records": ("DATA = {\n", '  "key": {"a": [1, 2], "b": (True, b"x")},  # note\n', "}\n"),
    "one line": ("DATA = lib.prod([", "[0.125, 0.25, 0.5], ", "])\n"),
    "text": ('DATA = """\n', 'import absent; lib.Inf, "x"\n', '"""\n'),
    "joined texts": ('DATA = b"" \\\n', '    b"\\x00\\x01\\x02\\x03" \\\n', '    b""\n'),
    "constants": ("class Codes:\n", "    NAME_OF_IT = (1, 'x')\n", "\n"),
}


def notebook(*cells, **cell_fields):
    """Return the text of a notebook with these code cells."""
    return json.dumps({"cells": [{"cell_type": "code", "source": cell, **cell_fields} for cell in cells]})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Give an empty folder for the team's code, and make it the current one."""
    team_folder = tmp_path / "team"
    team_folder.mkdir()
    monkeypatch.chdir(team_folder)
    return team_folder


@pytest.fixture
def sides(tmp_path):
    return [PlainSide(sys.executable, LIBRARIES / name, tmp_path, PYTHON) for name in ("old", "new")]


def broken_uses(folder, sides):
    """Return the places of the uses of libraries that the new side breaks."""
    findings = ask(folder, *sides).findings
    return sorted(place for finding in findings for place in finding.as_record().used_at)


def source_parsed_for(side, folder):
    """Return the folder's source, after this side's Python was asked about what ours cannot parse."""
    pythons = CandidatePythons([Python(side.python)], None)
    return with_trees(read_source(folder, ()), pythons, lambda python: side)


def test_code_that_cannot_run_is_left_out_and_what_could_is_unread(folder, sides):
    files = {
        "old.py": "import lib\nprint 'x'",
        "template.py": "import {{ name }}",
        "notes.ipynb": notebook("import lib", "ask them about it"),
        "empty.ipynb": "",
        "merged.ipynb": "<<<<<<< HEAD\n" + notebook("import lib"),
        "fast.pyx": "",
        "fetched.py": "version https://git-lfs.example.org/spec/v1",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    Path("wide.py").write_text("import lib", encoding="utf-16")
    side, _ = sides

    source = source_parsed_for(side, folder)

    assert [path.name for path, _ in source.unread] == ["fast.pyx", "fetched.py", "merged.ipynb"]
    assert [place_text(location) for location, _ in source.unrunnable] == [
        "empty.ipynb",
        "notes.ipynb, cell 2, line 1",
        "old.py:2",
        "template.py:1",
        "wide.py:1",
    ]
    assert [unit.text for unit in source.units if unit.text] == ["import lib"]
    assert side.processes == 0


def test_a_python_that_cannot_be_asked_leaves_the_file_unread(folder, sides):
    Path("new.py").write_text("this is no python")
    Path("fine.py").write_text("import lib")
    failing_side = replace(sides[0], interpreter="false", python="3.99")

    source = source_parsed_for(failing_side, folder)

    assert ([path.name for path, _ in source.unread], source.unrunnable) == (["new.py"], [])


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("latin-1", "größe"), ("cp1251", "размер"), ("shift_jis", "表"), ("utf-8-sig", "表")],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_is_decoded_as_it_declares(folder, encoding, word, line_end):
    lines = [f"# coding: {encoding.removesuffix('-sig')}", f'{word} = "{word}"', "import lib"]
    Path("a.py").write_bytes(line_end.join(lines).encode(encoding))

    (unit,) = read_source(folder, ()).units

    assignment, last_import = unit.parsed.tree.body
    assert (assignment.targets[0].id, assignment.value.value, last_import.lineno) == (word, word, 3)


def test_a_tree_comes_back_from_a_side_as_it_was():
    varied_code = (ROOT / "harness/analysis/names/flow.py").read_text("utf-8")
    odd_constants = "x = [1e999, 2j, b'', ..., '\\udc80']"
    tree = ast.parse(varied_code + odd_constants)

    sent = marshal.dumps(flatten_tree(tree), MARSHAL_FORMAT)
    received = rebuilt(marshal.loads(sent))

    assert ast.dump(received, include_attributes=True) == ast.dump(tree, include_attributes=True)


def test_deep_nesting_hides_no_line(folder, sides):
    branches = "".join(f"elif x == {number}: y = {number}\n" for number in range(1, 900))
    Path("a.py").write_text(f"import lib\nif x: y = 0\n{branches}else:\n from lib import Inf\nlib.Inf")
    Path("b.py").write_text("import lib\ny = lib.Inf" + " + 1" * 900)
    calls = "".join(f"def f{number + 1}(): f{number}()\n" for number in range(1500))
    Path("c.py").write_text(f"import lib\ndef f0(): lib.Inf\n{calls}")
    limit = sys.getrecursionlimit()

    assert broken_uses(folder, sides) == ["a.py:904", "b.py:2", "c.py:2"]
    broken_places, _ = broken_imports(folder, *sides)
    assert broken_places == ["a.py:903"]
    assert sys.getrecursionlimit() == limit


def test_a_use_is_found_wherever_it_stands_among_the_data(folder, sides):
    expected = []
    for number, (start, row, end) in enumerate(DATA_FORMS.values()):
        data = start + row * ROWS + end
        text = f"import lib\nlib.Inf\n{data}lib.Inf\n{data}lib.Inf\n"
        Path(f"d{number}.py").write_text(text)
        lines = enumerate(text.split("\n"), 1)
        expected += [f"d{number}.py:{line}" for line, code in lines if code == "lib.Inf"]
    rows = "(1, 2.5, 'abc'),\n" * ROWS
    Path("inside.py").write_text(f"import lib\nD = [\n{rows}(1, lib.Inf),\n{rows}f'{{lib.Inf}}',\n{rows}]")
    expected += [f"inside.py:{ROWS + 3}", f"inside.py:{2 * ROWS + 4}"]

    assert broken_uses(folder, sides) == sorted(expected)
    for unit in read_source(folder, ()).units:
        words_without_the_data = unit.text.replace("#", "").split()
        assert len(words_without_the_data) < 50


def test_five_megabytes_of_data_take_little_more_memory_than_their_text(folder):
    Path("data.py").write_text("import lib\nDATA = [" + '(1, 2.5, "abc"),\n' * 300_000 + "]")
    tracemalloc.start()
    try:
        source = read_source(folder, ())
        (unit,) = source.units
        assert not source.contains(r"^\s*import keras")
        assert len(unit.parsed.tree.body) == 2
        _, peak_bytes = tracemalloc.get_traced_memory()
        assert peak_bytes < 30 * 10**6
    finally:
        tracemalloc.stop()


def test_past_its_limits_a_script_is_refused_by_name_and_a_notebooks_outputs_do_not_count(
    folder, monkeypatch
):
    for module in (abridging, reading):
        monkeypatch.setattr(module, "MOST_TOKENS", 1000)
    Path("code.py").write_text("import lib\n" + "lib.f()\n" * 500)
    Path("plain.py").write_text("rows = []\n" + "rows.append(1)\n" * 500)
    with Path("huge.py").open("wb") as file:
        file.truncate(reading.LARGEST_SCRIPT + 1)
    Path("plots.ipynb").write_text(notebook("import lib", outputs=[{"text": ["1 " * 10**6]}]))

    source = read_source(folder, ())

    assert [(path.name, cause.split(" than ")[1]) for path, cause in source.unread] == [
        ("code.py", "1,000 tokens of code"),
        ("huge.py", "200 MB"),
    ]
    assert [unit.text for unit in source.units if unit.cell] == ["import lib"]


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1", code="old = 1")
    index.wheel("lib", "2")
    project.write("requirements.txt", "lib==1")
    return project


@pytest.mark.slow
def test_newer_syntax_hides_no_line_from_a_gate_or_an_upgrade(team):
    team.write(".python-version", "3.13")
    team.write(
        "app.py", 'import lib\ndef f[T = int](x: T):\n    type A = lib.old\n    return f"{x["\\n"]}{lib.old}"'
    )
    team.write("a.ipynb", notebook("import lib", '%time x = 1\nprint(f"{"a"}", lib.old)', "some notes here"))

    run = team.repro("gate", "--upgrade", "lib==2", "--no-run")

    (finding,) = run.gate["introduced"]
    assert finding["used_at"] == ["a.ipynb, cell 2, line 2", "app.py:4"]
    assert any("cannot run on either side: a.ipynb, cell 3" in note for note in run.gate["notes"])

    holds = team.repro("upgrade", "--no-run").upgrade["held"]

    assert [hold["package"] for hold in holds] == ["lib"]


@pytest.mark.slow
def test_syntax_that_only_the_new_python_refuses_is_a_break(team):
    team.write("app.py", "import lib\ndict((name)=lib.old)")
    team.write("never.py", "import lib\nif (x := 1) 2: pass")
    pythons = ["--python", "3.7", "--to-python", PYTHON]

    run = team.repro("gate", "--from", "requirements.txt", *pythons, "--no-run")

    (cause,) = run.gate["causes"]
    assert (run.code, cause["findings"], cause["used_at"]) == (1, ["app.py"], ["app.py:2"])
    assert [blamed["package"] for blamed in cause["blame"]] == ["python"]
    assert run.finding_names("unknown") == []
    assert run.gate["uses"]["checked"] == 1


@pytest.mark.slow
def test_a_file_that_was_not_read_has_no_answer_until_it_is_accepted(team):
    team.write("app.py", "import lib")
    team.write("fast.pyx", "import lib")
    gate = ["gate", "--upgrade", "lib==2", "--python", PYTHON]

    run = team.repro(*gate)

    assert (run.code, run.finding_names("unknown")) == (3, ["fast.pyx"])
    assert team.repro(*gate, "--accept", "fast.pyx").code == 0

    upgrade = team.repro("upgrade", "--python", PYTHON)

    assert upgrade.code == 3
    assert "fast.pyx" in upgrade.output


@pytest.mark.slow
def test_a_gate_relies_on_no_locale(team):
    team.write("größe.py", "import os\nos.environ['GRUSS'] = 'grüß'\nimport lib\nmaß = lib.old  # ✓")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    gate = ["gate", "--upgrade", "lib==2", "--python", PYTHON]

    run = team.repro(*gate, PYTHONWARNDEFAULTENCODING="1", **ascii_only)

    assert (run.code, run.finding_names("introduced"), run.finding_names("unknown")) == (1, ["lib.old"], [])
    assert [line for line in run.output.split("\n") if "EncodingWarning" in line and "harness/" in line] == []
