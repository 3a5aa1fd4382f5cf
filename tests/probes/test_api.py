"""Which lines the `api` probe finds. Each line that it has to find is marked with a comment."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.api_team import ApiTeam, marked, places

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
    team = ApiTeam(tmp_path)
    monkeypatch.chdir(team.folder)
    return team


def test_it_finds_just_the_lines_that_break_when_they_are_run(team):
    evaluation = team.evaluate(START + LINES.lstrip("\n"))

    assert places(evaluation) == marked()
    # One for the version checks among the lines, and one for all uses. Since a class has lost `append`,
    # the new side also tries that of `rows`.
    assert [side.processes for side in team.sides] == [2, 3]
    run_each_line = (
        "import sys\n"
        "for at, line in enumerate(open('app.py'), 1):\n"
        "    try: exec(line)\n"
        "    except Exception: print(f'app.py:{at}', file=sys.stderr)"
    )
    for side, broken in zip(team.sides, ([], marked()), strict=True):
        variables = os.environ | {"PYTHONPATH": str(side.libraries)}
        completed = subprocess.run(
            [sys.executable, "-Wignore", "-c", run_each_line], env=variables, capture_output=True, text=True
        )
        assert sorted(completed.stderr.split()) == broken


def test_a_name_is_followed_through_assignments_stars_and_the_teams_own_modules(team):
    evaluation = team.evaluate(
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

    assert places(evaluation) == marked()


def test_a_method_is_checked_wherever_the_class_can_be_told(team):
    evaluation = team.evaluate("""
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

    assert places(evaluation) == marked()


def test_what_the_team_has_guarded_is_no_finding(team):
    evaluation = team.evaluate(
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

    assert places(evaluation) == marked()
    assert places(evaluation, "unrelated") == marked("possible")


def test_a_notebook_keeps_the_names_of_its_earlier_cells(team):
    cells = ["%matplotlib inline\nimport lib as l\nframe = l.read()", "\n!ls\n%time frame.append(1)\nl.Inf"]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}

    evaluation = team.evaluate({"eda.ipynb": json.dumps(notebook)})

    assert places(evaluation) == ["eda.ipynb, cell 2, line 3", "eda.ipynb, cell 2, line 4"]
