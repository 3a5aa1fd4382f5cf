"""The `api` probe, on a small library before and after an upgrade. A line that has to be found says so."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness.gate.verdict import NOTHING_RAN
from tests.support.api import PlainSide, ask
from tests.support.projects import PYTHON

LIBRARIES = Path(__file__).with_name("libraries")
FACTS = """
[api]
harmless = ["lib.Optimizer", "lib.Legacy", "lib.Checkpoint", "lib.Config", "lib.Estimator", "lib.Fatal"]
switches.LIB_MODE = {}
validators."lib.*" = { fit = "validate" }
"""
# Each is run too, which shows that it breaks on the new side if and only if it says so.
LINES = """
lib.Inf  # breaks
lib.inf
alias.Inf  # breaks
lib.sub.trapz([1])  # breaks
sub.trapz([1])  # breaks
print(f"{lib.Inf}")  # breaks
getattr(lib, "Inf")  # breaks
getattr(lib, "Inf", lib.inf)
"lib.Inf"  # lib.Inf
(lambda lib: lib.real)(1)
[lib.real for lib in (1, 2)]
lib.Inf if hasattr(lib, "Inf") else lib.inf
lib.__version__ >= "2" or lib.Inf
lib.retired()  # breaks
encode([1], sparse=False)  # breaks
encode([1], **{"sparse": False})  # breaks
encode([1], False)
encode(*[[1]], **dict())
lib.drop("a", 1)  # breaks
lib.drop("a", axis=1)
lib.fit(1)  # breaks
lib.write(line_terminator="")  # breaks
lib.sample(1, seed=0)
lib.forward(1, fast=True)  # breaks
lib.Child(dynamic=True)  # breaks
lib.Child(2, name="child")
lib.Frame().append(1)  # breaks
lib.read().head().append(1)  # breaks
lib.Frame().train().is_sorted  # breaks
lib.Frame().rows.append(1)
[].append(lib.Frame())
lib.Frame().size
lib.Frame().train().fitted
lib.Optimizer(lr=0.1)  # breaks
lib.Optimizer(lr=len(text))  # breaks
lib.Optimizer(rate=len(text))
lib.Legacy(len(text))  # breaks
lib.Checkpoint("w.ckpt", weights_only=True)  # breaks
lib.Checkpoint(os.path.join(text, "w.ckpt"), verbose=len(text))  # breaks
lib.Checkpoint(f"{text}.model")
lib.Checkpoint("w.weights", weights_only=len(text) > 0)
lib.Checkpoint("w.weights".strip(), weights_only=True)
lib.Config(name=text, local_dir="runs")  # breaks
lib.Config(local_dir=text)  # breaks
lib.Config(name=text)
lib.Estimator(loss="log").fit()  # breaks
lib.Estimator(loss="log")
"""
START = "import os, lib, lib.sub, lib as alias\nfrom lib import encode, sub\ntext = os.getcwd()\n"


@pytest.fixture
def team(tmp_path, monkeypatch):
    folder = tmp_path / "team"
    folder.mkdir()
    (folder / "packages.toml").write_text(FACTS)
    monkeypatch.chdir(folder)
    sides = [PlainSide(sys.executable, LIBRARIES / name, tmp_path) for name in ("old", "new")]

    def findings(files, **options):
        for name, text in ({"app.py": files} if isinstance(files, str) else files).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return ask(folder, *sides, **options)

    findings.sides = sides
    return findings


def places(found, category="introduced"):
    return sorted(
        {place for one in found.compared if one.category == category for place in one.finding.used_at}
    )


def marked(mark="breaks"):
    files = sorted(Path().rglob("*.py"))
    lines = ((path, at, line) for path in files for at, line in enumerate(path.read_text().split("\n"), 1))
    return sorted(f"{path}:{at}" for path, at, line in lines if line.endswith(f"# {mark}"))


def named(found, name):
    (finding,) = [one.finding for one in found.compared if one.finding.name == name]
    return finding


def test_it_finds_just_the_lines_that_break_when_they_are_run(team):
    found = team(START + LINES.lstrip("\n"))

    assert places(found) == marked()
    # One for the version checks among the lines, and one for all uses.
    assert [side.processes for side in team.sides] == [2, 2]
    each = (
        "import sys\n"
        "for at, line in enumerate(open('app.py'), 1):\n"
        "    try: exec(line)\n"
        "    except Exception: print(f'app.py:{at}', file=sys.stderr)"
    )
    for side, broken in zip(team.sides, ([], marked()), strict=True):
        variables = os.environ | {"PYTHONPATH": str(side.libraries)}
        done = subprocess.run(
            [sys.executable, "-Wignore", "-c", each], env=variables, capture_output=True, text=True
        )
        assert sorted(done.stderr.split()) == broken


def test_a_name_is_followed_through_assignments_stars_and_the_teams_own_modules(team):
    found = team(
        {
            "pkg/__init__.py": "",
            "pkg/common.py": """
                import lib as numbers
                from lib import *
                def load():
                    return numbers.read()
            """,
            "stars.py": """
                from pkg.common import *
                from pkg import common
                Inf  # breaks
                inf
                numbers.Inf  # breaks
                common.numbers.product([1])  # breaks
                load().append(1)  # breaks
                def own():
                    for at in (0, 1):
                        print(at and product)
                        product = 1
            """,
            "aliases.py": """
                import lib
                short = lib.sub
                short.trapz([])  # breaks
                options = {"sparse": False}
                lib.encode([], **options)  # breaks
                options.pop("sparse")
                lib.encode([], **options)
                (lib.read()
                    .head()
                    .append(1))  # breaks
                lib.encode(  # breaks
                    [], sparse=False)
                def annotated(value: lib.Inf): ...  # breaks
                def quoted(value: "lib.Inf"): ...
            """,
            "postponed.py": "from __future__ import annotations\nimport lib\ndef f(value: lib.Inf): ...\n",
            "shadows.py": """
                import lib
                def parameter(lib):
                    return lib.Inf
                def local():
                    lib = object()
                    return lib.Inf
                def loop(values):
                    for lib in values:
                        lib.Inf
                class Own:
                    lib = 1
                    shadowed = lib.Inf
                    def method(self):
                        return lib.Inf  # breaks
            """,
            "service/lib.py": "Inf = 1",
            "service/main.py": "import lib\nlib.Inf",
        }
    )

    assert places(found) == marked()


def test_a_method_is_checked_wherever_the_class_can_be_told(team):
    found = team("""
        from typing import Optional
        import lib

        frame = lib.Frame()
        frame = frame.append(1)  # breaks
        frame = frame.append(2)  # breaks
        frame.column, frame.rows.append(1), lib.untold().head()
        frame = []
        frame.append(1)
        either = lib.Frame() if input() else []
        either.append(1)
        with lib.Frame() as entered:
            entered.append(1)  # breaks
        estimator = lib.Estimator(loss="log")
        estimator.set_params(loss="log_loss")
        estimator.fit()

        def annotated(one: lib.Frame, other: Optional["lib.Frame"], rows: list, both: lib.Frame | list):
            one.append(1)  # breaks
            other.append(1)  # breaks
            rows.append(1), both.append(1)

        def narrowed(value, base: lib.Base):
            base.moved_down()
            if isinstance(value, lib.Frame):
                value.append(1)  # breaks
            else:
                value.append(1)

        def given_a_frame(value):
            value.append(1)  # breaks

        def given_anything(value):
            value.append(1)

        given_a_frame(lib.read()), given_anything(lib.read()), given_anything([])

        class Store:
            def add(self):
                self.frame.append(1)  # breaks
                self.later.append(1)  # breaks
                self.rows.append(1), self.changes.append(1)

            def __init__(self):
                self.frame, self.rows, self.later, self.changes = lib.Frame(), [], None, lib.Frame()

            def load(self):
                self.later, self.changes = lib.read(), []

        class Own(lib.Base):
            def __init__(self):
                super().__init__(dynamic=True)  # breaks
                self.hook()  # breaks

        class Overriding(lib.Base):
            def hook(self): ...
            def run(self):
                self.hook()

        Overriding(dynamic=True)  # breaks
    """)

    assert places(found) == marked()


def test_what_the_team_has_guarded_is_no_finding(team):
    found = team(
        {
            "compat.py": """
                import lib
                OLD = int(lib.__version__.split(".")[0]) < 2
                def is_old():
                    return OLD
                try:
                    from lib import newer
                except ImportError:
                    newer = None
            """,
            "legacy.py": "import lib\nlib.Inf",
            "shim.py": "import lib\nlib.product = lib.prod\nlib.product([1])",
            "app.py": """
                import contextlib, sys, typing
                from importlib.metadata import version
                import lib, pytest
                from compat import OLD, is_old, newer

                if OLD:
                    import legacy
                if is_old() or version("lib") < "2":
                    lib.Inf
                if newer is None:
                    lib.Inf
                if not hasattr(lib.Frame(), "concat"):
                    lib.Frame().append(1)
                if typing.TYPE_CHECKING or False:
                    lib.Inf
                if sys.platform == "win32":
                    lib.Inf
                else:
                    lib.Inf  # breaks
                if hasattr(input(), "verbose"):
                    lib.Inf  # breaks
                try:
                    lib.Inf
                    lib.encode([], sparse=False)  # breaks
                except AttributeError:
                    lib.sub.trapz([])
                try:
                    lib.Inf
                except Exception:
                    pass
                try:
                    lib.Inf  # breaks
                except AttributeError:
                    raise SystemExit("upgrade")
                try:
                    print(), print()
                    print()
                    lib.Inf  # possible
                except Exception:
                    print("failed")
                with contextlib.suppress(TypeError):
                    lib.drop("a", 1)
                if lib.__version__ < "1":
                    raise RuntimeError("too old")
                lib.Inf  # breaks

                def early():
                    if not OLD:
                        return lib.inf
                    return lib.Inf

                def fallback():
                    try:
                        return lib.newer
                    except AttributeError:
                        pass
                    return lib.Inf

                def only_when_old():
                    return lib.Inf

                def also_otherwise():
                    return lib.Inf  # breaks

                if OLD:
                    only_when_old(), also_otherwise()
                also_otherwise()

                @pytest.mark.skipif(not OLD, reason="gone")
                def test_old():
                    lib.Inf
            """,
        }
    )

    assert (places(found), places(found, "unrelated")) == (marked(), marked("possible"))


def test_a_notebook_keeps_the_names_of_its_earlier_cells(team):
    cells = ["%matplotlib inline\nimport lib as l\nframe = l.read()", "\n!ls\n%time frame.append(1)\nl.Inf"]
    notebook = {"cells": [{"cell_type": "code", "source": one} for one in cells]}

    found = team({"eda.ipynb": json.dumps(notebook)})

    assert places(found) == ["eda.ipynb, cell 2, line 3", "eda.ipynb, cell 2, line 4"]


def test_a_finding_has_the_librarys_message_and_its_replacement(team):
    found = team("""
        import lib
        lib.Inf, lib.product([1]), lib.write(line_terminator=""), lib.read().append(1)
        lib.encode([], sparse=False), lib.aging(), lib.absorb(1, level=0)
    """)

    told = {
        one.finding.name: (one.category, one.finding.reason, one.finding.replacement)
        for one in found.compared
    }
    assert told == {
        "lib.Inf": (
            "introduced",
            "AttributeError: module 'lib' has no attribute 'Inf'. Use `lib.inf` instead.",
            "Use `lib.inf` instead.",
        ),
        "lib.product": (
            "introduced",
            "AttributeError: module 'lib' has no attribute 'product'.",
            "Use `prod` instead.",
        ),
        "lib.write": (
            "introduced",
            "TypeError: write() got an unexpected keyword argument 'line_terminator'",
            "Use `lineterminator` instead.",
        ),
        "lib.Frame.append": ("introduced", "AttributeError: 'Frame' object has no attribute 'append'", None),
        "lib.encode": ("introduced", "TypeError: encode() got an unexpected keyword argument 'sparse'", None),
        "lib.aging": ("deprecated", "`aging` is deprecated. Use `prod` instead.", "Use `prod` instead."),
        "lib.absorb": ("unrelated", "It no longer has a parameter 'level'.", None),
    }


def test_what_is_only_possible_blocks_under_strict(team):
    found = team("import lib\nlib.absorb(1, level=0)", strict=True)

    assert places(found) == ["app.py:2"]
    assert "Check its documentation" in named(found, "lib.absorb").possible


def test_it_counts_what_it_checked_and_what_it_could_not(team):
    found = team("""
        import absent, lib
        lib.prod([lib.inf])
        absent.thing, lib.untold().append(1)
        lib.Inf if lib.__version__ < "2" else input().strip()
    """)

    assert found.uses.model_dump() == {"checked": 4, "not_checked": 3, "guarded": 1, "untyped": 1}


def test_only_harmless_constructors_are_called_and_one_that_kills_the_process_hides_nothing(team, tmp_path):
    found = team(f"import lib\nlib.Unlisted({str(tmp_path / 'made')!r})\nlib.Fatal()\nlib.Inf  # breaks")

    assert places(found) == marked()
    assert not (tmp_path / "made").exists()


def test_a_side_that_cannot_be_asked_is_unknown(team):
    team.sides[1].interpreter = "false"

    (only,) = team("import lib\nlib.inf").compared

    assert (only.category, only.finding.after) == ("unknown", "error")


def test_each_program_is_asked_about_under_its_own_switches(team):
    found = team(
        {
            "switched.py": "import os\nos.environ['LIB_MODE'] = '1'\nimport lib, helper\nlib.Inf",
            "helper.py": "import lib\nlib.Inf",
            "plain.py": "import lib\nlib.Inf  # breaks",
        }
    )

    assert places(found) == marked()


def test_a_gate_blocks_at_the_line_and_accepts_by_name(project, index, backend, request):
    if backend == "docker":
        request.getfixturevalue("own_images")
    for version, side in (("1", "old"), ("2", "new")):
        index.wheel(
            "lib",
            version,
            module="other",
            files={"lib.py": (LIBRARIES / side / "lib/__init__.py").read_text()},
        )
    project.write("requirements.txt", "lib==1")
    project.write("app.py", "import lib\n\nlib.aging()\nprint(lib.Inf)")
    gate = ["gate", "--upgrade", "lib==2", "--python", PYTHON, "--backend", backend]

    run = project.repro(*gate, "--verbose")

    assert (run.code, run.gate["sentence"]) == (1, f"Blocked: the upgrade breaks 1 API; {NOTHING_RAN}.")
    assert [(one["kind"], one["name"], one["used_at"]) for one in run.gate["introduced"]] == [
        ("api", "lib.Inf", ["app.py:4"])
    ]
    assert run.names("deprecated") == ["lib.aging"]
    for text in (run.output, *((run.out / name).read_text() for name in ("summary.md", "index.html"))):
        assert re.search(r"(?s)app\.py:4.*warns of its removal.*2 uses checked", text)
    assert project.repro(*gate, "--accept", "lib.Inf", "--no-run").code == 0


def test_pythons_own_modules_are_checked_only_where_python_changes(team, tmp_path):
    code = "import sys\nsys.flags, sys.only_before"
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.only_before = 1")
    team.sides[0].libraries = tmp_path

    assert places(team(code)) == []
    team.sides[1].python = "3.12"
    assert places(team(code)) == ["app.py:2"]
