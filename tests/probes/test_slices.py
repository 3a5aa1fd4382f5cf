"""The probe that builds models without their data, on a stand-in for Keras in two releases."""

import sys
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.analysis.source.reading import read_source
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation, Exercised
from harness.comparison.finding import Finding
from harness.probes.shared_kinds import CHECK
from harness.probes.slices.probe import Slices
from harness.system.capacity import Capacity
from tests.support.api import PlainSide
from tests.support.api_team import LIBRARIES, marked, places
from tests.support.projects import commit, snapshot
from tests.support.watching import notebook
from tests.support.workbench import FACTS, FakeWorkbench

MODEL = """
import keras
x = keras.Input((4,))
y = keras.layers.Dense(4)(x)
model = keras.Model(x, y)
"""
TAIL = """
import keras
class Tail(keras.layers.Layer):
    def __init__(self, units):
        self.units = units
    def build(self, shape):
        self.width = shape.as_list()[-1]  # breaks
        self.half = self.width // 2
        self.rank = shape.rank  # breaks
    def call(self, x):
        return keras.square(keras.layers.Dense(self.half)(x))  # breaks
"""


@dataclass
class KerasSide(PlainSide):
    """A plain side with one release of the stand-in."""

    versions: dict = field(default_factory=dict)
    layout: object = None
    env: tuple = ()
    projects: tuple = ()

    @property
    def key(self):
        return self.label

    @property
    def session(self):
        return SimpleNamespace(facts=FACTS, backend=SimpleNamespace(capacity=Capacity(2, 2**36)))

    def providers(self):
        return {"keras": {"keras"}}


class KerasTeam:
    """A folder for the team's code, and a side for each release."""

    def __init__(self, root):
        self.folder = root / "team"
        self.folder.mkdir()
        layout = SimpleNamespace(here=self.folder, importable=lambda projects: [self.folder])
        self.sides = [
            KerasSide(
                sys.executable, LIBRARIES / f"keras_{major}", root, versions={"keras": major}, layout=layout
            )
            for major in "23"
        ]

    @property
    def processes(self):
        return [side.processes for side in self.sides]

    def comparison(self, files, *, isolates=True, **settings):
        """Write the files, or one text as app.py, and return the comparison of the two sides."""
        for name, text in ({"app.py": files} if isinstance(files, str) else files).items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        code = SideCode(read_source(self.folder, ()), [self.folder], ReadingScope(["keras"]), FACTS.api)
        workbench = FakeWorkbench(code, **settings)
        workbench.session.backend.isolates = lambda: isolates
        return Comparison(workbench, *self.sides)

    def evaluate(self, files, **options):
        return Slices().compare(self.comparison(files, **options))


@pytest.fixture
def team(tmp_path, monkeypatch):
    keras_team = KerasTeam(tmp_path)
    monkeypatch.chdir(keras_team.folder)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return keras_team


def after_a_model(code):
    return MODEL + textwrap.dedent(code)


BROKEN = {
    "each independent line, and none that follows": after_a_model("""
        model.save_weights("w.h5")  # breaks
        model.load_weights("w.h5")
        z = keras.square(y)  # breaks
        z = keras.layers.Dense(2)(z)
        keras.square(z)  # breaks
        keras.Model(x, z).save_weights("other.h5")  # breaks
    """),
    "several lines of one method": TAIL + "Tail(2)(keras.Input((4,)))",
    "a layer that nothing makes": TAIL,
    "a file that was saved": after_a_model("""
        model.save("m.h5")
        keras.load_model("m.h5")  # breaks
    """),
    "sizes and folders from absent data": """
        import json, os, sys, keras, pandas
        table = pandas.read_csv(sys.argv[1])
        vocabulary = json.load(open("words.json"))
        x = keras.Input((table.shape[1],))
        y = keras.layers.Dense(len(vocabulary) + 1, name=table.name)(x)
        keras.square(y)  # breaks
        model = keras.Model(x, y)
        model.fit(table)
        model.save_weights(os.path.join(sys.argv[2], "w.h5"))  # breaks
        model.save_weights(f"{sys.argv[2]}/last.h5")  # breaks
        model.save_weights("{}_best.h5".format(sys.argv[2]))  # breaks
        model.save_weights(sys.argv[2] + ".h5")
    """,
    "main with the defaults of its options": """
        import argparse, keras
        def main():
            parser = argparse.ArgumentParser()
            parser.add_argument("data")
            parser.add_argument("--out", default="w.h5")
            options = parser.parse_args()
            if not open(options.data).read():
                raise SystemExit(2)
            x = keras.Input((4,))
            keras.Model(x, x).save_weights(options.out)  # breaks
        if __name__ == "__main__":
            try:
                main()
            except KeyboardInterrupt:
                pass
    """,
    "a function and a method that nothing calls": """
        import keras
        def build(shape, units=2):
            return keras.square(keras.layers.Dense(units)(keras.Input(shape)))  # breaks
        class Trainer:
            def __init__(self, settings):
                self.width = settings["width"]
            def model(self):
                return keras.square(keras.Input((self.width,)))  # breaks
    """,
    "a package that reads data when it is imported": {
        "net/__init__.py": "from .words import WORDS\nfrom .layers import Tail",
        "net/words.py": "WORDS = open('words.txt').read().split()",
        "net/layers.py": TAIL,
        "train.py": "import keras, net\nnet.Tail(len(net.WORDS))(keras.Input((4,)))",
    },
    "what follows a layer of another library": """
        import keras, more_layers
        x = more_layers.Fancy()(keras.Input((4,)))
        keras.square(keras.layers.Dense(2)(x))  # breaks
    """,
    "a loop without an end": after_a_model("""
        while True:
            pass
        model.save_weights("w.h5")  # breaks
    """),
}
SOUND = {
    "a check of the version": after_a_model("""
        if keras.__version__.startswith("2"):
            model.save_weights("w.h5")
    """),
    "a handler, also in a caller": after_a_model("""
        import contextlib
        def squared(tensor):
            return keras.square(tensor)
        try:
            squared(y)
        except ValueError:
            pass
        with contextlib.suppress(ValueError):
            model.save_weights("w.h5")
    """),
    "a failure that Keras catches": """
        import keras
        class Quiet(keras.layers.Layer):
            def describe(self):
                keras.square(keras.Input((1,)))
        Quiet()(keras.Input((4,)))
    """,
    "a branch that cannot be decided": after_a_model("""
        import settings_of_the_site as site
        name = "w.h5"
        if site.is_new:
            name = "w.weights.h5"
        model.save_weights(name)
        def export():
            if site.is_new:
                return
            model.save_weights("w.h5")
        export()
    """),
    "a switch": "import os\nos.environ['TF_USE_LEGACY_KERAS'] = '1'" + after_a_model("keras.square(y)"),
    "a switch with an unknown value": "import os\nos.environ['TF_USE_LEGACY_KERAS'] = input()"
    + after_a_model("keras.square(y)"),
    "a size that only the guess lacks": """
        import keras
        keras.layers.Fifths()(keras.Input((len(open("columns").readlines()),)))
    """,
    "a rank that only the guess lacks": """
        import keras, tables
        keras.layers.Steps()(keras.Input(tables.read().shape[1:]))
    """,
    "what training would have set": after_a_model("""
        model.fit(open("rows"))
        history = model.history
    """),
    "a default that no caller uses": """
        import keras, os
        def store(path="w.h5"):
            x = keras.Input((4,))
            keras.Model(x, x).save_weights(path)
        if os.path.exists("ready"):
            store("w.weights.h5")
    """,
    "a line that fails on both sides": after_a_model("keras.load_model(model.absent)\nmodel.gone()"),
    "a module that only the old release imports": {
        "app.py": "import keras\nif keras.__version__ < '3':\n    import old_layers",
        "old_layers.py": TAIL.replace("# breaks", ""),
    },
    "a function that is switched off": """
        import keras
        def old_way():
            return keras.square(keras.Input((4,)))
        keras.layers.Dense(1)
        if False:
            old_way()
    """,
    "tests": {"tests/test_net.py": after_a_model("keras.square(y)"), "app.py": MODEL},
}


@pytest.mark.parametrize("files", BROKEN.values(), ids=BROKEN)
def test_it_names_the_lines_that_break(team, files):
    evaluation = team.evaluate(files)

    assert places(evaluation) == marked() != []
    assert team.processes == [1, 1]


@pytest.mark.parametrize("files", SOUND.values(), ids=SOUND)
def test_it_blocks_nothing_that_works(team, files):
    evaluation = team.evaluate(files)

    assert not evaluation.findings
    assert team.processes[0] == 1


def test_a_notebook_is_named_by_its_cell_and_line(team):
    cells = notebook("%matplotlib inline\nimport keras", "\n\n!ls\nkeras.square(keras.Input((4,)))")

    assert places(team.evaluate({"net.ipynb": cells})) == ["net.ipynb, cell 2, line 4"]


def test_names_do_not_depend_on_the_numbers_of_lines(team):
    evaluation = team.evaluate(TAIL + after_a_model("keras.square(x)\nkeras.square(y)"))

    assert [finding.name for finding in evaluation.findings] == [
        "app.py::Tail.build::as_list",
        "app.py::Tail.build::rank",
        "app.py::Tail.call::square",
        "app.py::square-2",
        "app.py::square-3",
    ]


def test_nothing_is_written_outside_the_job(team):
    code = f"""
        import os, pathlib, shutil
        model.save({str(team.folder / "model.h5")!r})
        pathlib.Path({str(team.folder)!r}, "note").write_text("x")
        list(map(os.remove, [{str(team.folder / "app.py")!r}]))
        shutil.rmtree({str(team.folder)!r})
        keras.square(y)  # breaks
    """
    comparison = team.comparison(after_a_model(code))
    before = snapshot(team.folder)

    assert places(Slices().compare(comparison)) == marked()
    assert snapshot(team.folder) == before


@pytest.mark.parametrize("options", [{"no_run": True}, {"isolates": False}], ids=["--no-run", "no isolation"])
def test_only_library_code_runs_where_the_teams_may_not(team, options):
    code = """
        import helpers
        Tail(2)(x)
        helpers.squared(x)
        keras.square(y)  # library
        def main():
            keras.square(keras.Input((2,)))  # library
    """
    files = {"app.py": TAIL + after_a_model(code), "helpers.py": "import keras\nsquared = keras.square"}

    assert places(team.evaluate(files, **options)) == marked("library")


def test_a_sound_model_proves_nothing(team):
    evaluation = team.evaluate(MODEL)

    assert (evaluation.findings, evaluation.exercised) == ([], Exercised())
    assert "3 lines of them worked" in evaluation.notes[0]


MANY_PROGRAMS = {f"model{number}.py": MODEL for number in range(3)}


@pytest.mark.parametrize(
    ("settings", "takes_its_time", "is_cut_short"),
    [
        pytest.param({}, False, True, id="it cannot pass without a run"),
        pytest.param({}, True, False, id="--explain"),
        pytest.param({"no_run": True}, False, False, id="it may pass by reading"),
        pytest.param({"accept": {"unrun-calls": "Known."}}, False, False, id="it may pass by an acceptance"),
    ],
)
def test_many_models_get_little_time_only_if_the_upgrade_cannot_pass(
    team, monkeypatch, settings, takes_its_time, is_cut_short
):
    monkeypatch.setattr("harness.probes.slices.probe.FEW_ENTRIES", 2)
    monkeypatch.setattr("harness.probes.slices.probe.BRIEF_SECONDS", -1)
    comparison = replace(team.comparison(MANY_PROGRAMS, **settings), takes_its_time=takes_its_time)

    evaluation = Slices().compare(comparison)

    question = "whether the Keras models of 3 programs, functions and layers still build"
    assert list(evaluation.left_out) == ([question] if is_cut_short else [])
    assert any("Not checked" in note for note in evaluation.notes) == is_cut_short


def test_a_process_that_dies_is_named_as_not_checked(team):
    files = {
        "dies.py": "import keras, os\nkeras.layers.Dense(1)\n(lambda: os._exit(1))()",
        "app.py": after_a_model("keras.square(y)  # breaks"),
    }

    evaluation = team.evaluate(files)

    assert places(evaluation) == marked()
    assert evaluation.notes[-1].endswith("did not finish: dies.py")


def test_it_costs_nothing_without_a_model_or_a_move_or_a_line_that_did_not_run(team):
    assert Slices.for_gate(team.comparison("import keras\nprint(keras.__version__)")) is None

    comparison = team.comparison(MODEL)
    Slices().compare(replace(comparison, new=comparison.old))
    lines = frozenset(("app.py", line) for line in range(1, 5))
    Slices().compare(replace(comparison, evidence=Evaluation(exercised=Exercised(lines))))

    assert team.processes == [0, 0]


def test_a_function_that_a_script_calls_only_on_the_old_side_is_not_judged(team):
    code = """
        import keras
        def old_way():
            return keras.square(keras.Input((4,)))
        keras.layers.Dense(1)
        {"2": old_way, "3": print}[keras.__version__[0]]()
    """
    script = Finding(CHECK, "app.py", "unchanged", before="passed", after="passed")
    evidence = Evaluation([script], exercised=Exercised(frozenset([("app.py", 4), ("app.py", 5)])))

    assert Slices().compare(replace(team.comparison(code), evidence=evidence)).findings == []
    assert team.processes == [1, 0]


def test_a_search_asks_for_one_finding_and_the_old_side_runs_once(team):
    broken = after_a_model("keras.square(y)")
    comparison = team.comparison({"a.py": broken, "b.py": broken})
    whole = Slices().compare(comparison)

    search = Slices().compare(replace(comparison, only={"b.py::square"}))

    assert search.findings == whole.findings[1:] != []
    assert team.processes == [1, 2]


def test_a_line_that_another_probe_has_reported_is_left_to_it(team):
    comparison = team.comparison(after_a_model("keras.square(y)\nmodel.save_weights('w.h5')"))
    first, second = Slices().compare(comparison).findings

    assert Slices().compare(replace(comparison, evidence=Evaluation([first]))).findings == [second]


@pytest.fixture
def published(project, index, isolation):
    """Give a project that pins the old release of the stand-in, with both releases on its index."""
    code = (LIBRARIES / "keras_2/keras.py").read_text()
    for version in ("2.0", "3.1"):
        index.wheel("keras", version, code=f"{code}\n__version__ = VERSION")
    project.write("requirements.txt", "keras==2.0")
    return project


def introduced_places(run):
    return [place for finding in run.gate["introduced"] for place in finding["used_at"]]


@pytest.mark.slow
def test_a_port_is_judged_by_the_old_code_until_nothing_is_left(published):
    published.write("app.py", after_a_model("keras.square(y)\nmodel.save_weights('w.h5')"))
    commit(published.root, "2020-06-01")
    gate = ["gate", "--upgrade=keras==3.1"]
    assert introduced_places(published.repro(*gate)) == ["app.py:5", "app.py:6"]

    published.write("app.py", "import os\nimport sys" + after_a_model("model.save_weights('weights.h5')"))
    for options in (["--failed"], []):
        run = published.repro(*gate, *options)
        assert (run.code, introduced_places(run)) == (1, ["app.py:7"])
    assert [blamed["package"] for blamed in run.gate["causes"][0]["blame"]] == ["keras"]

    published.write("app.py", after_a_model("model.save_weights('w.weights.h5')"))
    run = published.repro(*gate)
    assert (run.gate["verdict"], run.gate["unproved"]) == ("inconclusive", ["keras"])


@pytest.mark.slow
def test_an_upgrade_holds_keras_for_a_line_of_a_model(published):
    published.write("app.py", after_a_model("model.save_weights('w.h5')"))

    run = published.repro("upgrade")

    assert "app.py:5" in run.output
    assert "w.h5 must end in .weights.h5" in run.output


@pytest.mark.frameworks
def test_a_gate_names_three_breaks_of_keras_3_that_only_building_shows(project, isolation):
    del project.variables["REPRO_CACHE_DIR"]
    project.write("requirements.txt", "tensorflow-cpu==2.15.1")
    project.write(
        "net.py",
        """
        import numpy as np
        import tensorflow as tf

        class Tail(tf.keras.layers.Layer):
            def build(self, input_shape):
                self.width = input_shape.as_list()[-1]

            def call(self, x):
                return x / self.width

        rows = np.load("absent.npy")
        x = tf.keras.Input(shape=(rows.shape[1],))
        model = tf.keras.Model(x, Tail()(tf.keras.layers.Dense(4)(tf.square(x))))
        model.compile("adam", "mse")
        model.fit(rows, rows)
        model.save_weights("net.h5")
        y = Tail()(x)
        """,
    )
    dates = ["--python", "3.11", "--from-date", "2024-09-03", "--to-date", "2024-12-01"]
    upgrade = ["--upgrade", "tensorflow==2.17.0", "keras==3.4.1"]

    run = project.repro("gate", "--from", "requirements.txt", *upgrade, *dates, "--accept", "net.py::square")

    assert run.code == 1
    assert [(found["used_at"], found["accepted"] is not None) for found in run.gate["introduced"]] == [
        (["net.py:6"], False),
        (["net.py:13"], True),
        (["net.py:16"], False),
    ]
    assert not Path(project.root, "net.h5").exists()
