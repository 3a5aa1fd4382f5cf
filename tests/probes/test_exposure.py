"""Which known bugs a team's code can meet, by the rules in their headers."""

import ast
import re
import textwrap
from pathlib import Path, PurePath

import pytest

from harness.analysis.exposure.team_code import TeamCode, names_in_rules
from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.conditions import Branches
from harness.analysis.names.reading import read_uses
from harness.analysis.source.reading import read_source
from harness.core.location import Location
from harness.core.use_rules import Certainty
from harness.project.loading import load_project
from tests.support.projects import PYTHON, ROOT

NO, MAYBE, YES = Certainty
CATALOG = load_project(here=ROOT)
CASES = {case.name: case for case in CATALOG.cases if case.use_rule}
CLASSIFIER = """
    import argparse
    import numpy as np
    import tensorflow as tf
    from tensorflow.keras import layers

    def build(lr):
        inputs = layers.Input(shape=(4,))
        model = tf.keras.Model(inputs, layers.Dense(2)(layers.Dense(8, activation="relu")(inputs)))
        loss = tf.keras.losses.SparseCategoricalCrossentropy()
        model.compile(optimizer=tf.keras.optimizers.Adam(learning_rate=lr), loss=loss)
        return model

    args = argparse.ArgumentParser().parse_args()
    lr = 1e-3
    data = np.load(args.input)
    model = build(lr)
    model.fit(data["x"], data["y"], callbacks=[tf.keras.callbacks.EarlyStopping()])
    np.save("scores.npy", model.predict(data["x"]))
"""
RELOADING = """
    import keras
    model = keras.Sequential([keras.Input((4,)), keras.layers.LSTM(2), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.save("m.keras")
    keras.models.load_model("m.keras").predict(x)
"""
TWO_INPUTS = 'a, b = keras.Input((1,), name="a"), keras.Input((1,), name="b")'
TASKS = """
    import ray
    from ray import train
    @ray.remote
    def square(x):
        return x * x
    ray.get([square.remote(at) for at in range(4)])
    train.RunConfig(name="run")
"""
PIPELINE = """
    from sklearn.ensemble import BaggingClassifier
    model = BaggingClassifier().fit(x, y)
    print(model.estimator, model.predict({"a": 1}), dict(lr=0.1))
    frame.to_pandas().limit(3).export("rows.h5")
"""


@pytest.fixture
def exposures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def exposures_of(files, agreed=(), **variables):
        for name, text in files.items():
            Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
        source = read_source(tmp_path, ())
        graph = ImportGraph(source, [tmp_path])
        uses = read_uses(graph, wanted=names_in_rules(CATALOG.cases))
        models = [tmp_path / name for name in agreed]
        code = TeamCode(source, graph, uses, CATALOG.facts.api, variables, ["tensorflow"], models)
        return {name: code.exposure(case) for name, case in CASES.items()}

    return exposures_of


def met(exposures, certainty=YES):
    """Return the names of the cases that the code meets with just this certainty."""
    return {name for name, exposure in exposures.items() if exposure.certainty == certainty}


@pytest.mark.parametrize(
    ("program", "meets", "may_meet"),
    [
        (CLASSIFIER, set(), {"jax_spmd_mode"}),
        (RELOADING, {"variable_copy_mode"}, {"jax_spmd_mode"}),
        (TASKS, set(), {"cli_click_sentinel"}),
        (PIPELINE, set(), set()),
    ],
    ids=["classifier", "reloading", "tasks", "pipeline"],
)
def test_an_ordinary_program_meets_only_what_it_can(exposures, program, meets, may_meet):
    by_case = exposures({"main.py": program})

    assert (met(by_case), met(by_case, MAYBE)) == (meets, may_meet)


class WithoutWorkarounds(ast.NodeTransformer):
    """Replaces each `if "--workaround" in sys.argv` by its `else`."""

    def visit_If(self, node):
        self.generic_visit(node)
        return node.orelse if re.fullmatch(r"'--[\w-]+' in sys.argv", ast.unparse(node.test)) else node


# These two scripts hold the code of their workarounds outside any `if`.
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"batch_loss_accumulates", "h5_time_major"}))
def test_a_cases_own_script_can_meet_it(exposures, name):
    script = ast.unparse(WithoutWorkarounds().visit(ast.parse(CASES[name].script)))

    assert exposures({"main.py": script})[name].certainty


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("variable_copy_mode", "model = keras.Sequential()\nmodel.save_weights(path)"),
        ("variable_copy_mode", "keras.Input((1,))\nbest.save(path)"),
        ("data_pandas3", "import ray\nrows = ray.data.range(9)\nrows.to_pandas()"),
        ("hub_keras_layer", "import tensorflow_hub as hub\nx = hub.KerasLayer(url)\nkeras.Sequential([x])"),
        ("hub_keras_layer", "import tensorflow_hub as hub\nkeras.Input((1,))\nhub.KerasLayer(url)"),
        ("dict_inputs_swapped", f"{TWO_INPUTS}\nmodel = keras.Model([b, a], c)\nmodel.fit({{'a': a}})"),
        ("sequential_reload", "keras.Sequential([keras.Model(a, b)])\nkeras.models.load_model(path)"),
    ],
)
def test_a_bug_is_shown_at_the_line_that_meets_it_and_not_at_those_that_lead_there(exposures, name, program):
    program = f"import keras\n{program}"

    exposure = exposures({"main.py": program})[name]

    assert [line.code for line in exposure.lines] == program.split("\n")[-1:]


def test_a_value_is_followed_from_another_file_and_the_line_is_named(exposures):
    exposure = exposures(
        {
            "settings.py": 'LOSSES = {"width": "mse", "height": "mae"}',
            "train.py": "from settings import LOSSES\n\ndef train(model):\n    model.compile(loss=LOSSES)",
        }
    )["loss_dict_order"]

    assert exposure.certainty == YES
    assert exposure.lines == [(Location(PurePath("train.py"), 4, None, 4, 30), "model.compile(loss=LOSSES)")]


def test_a_variable_that_applies_the_workaround_lifts_the_bug_unless_the_code_imports_keras_3(exposures):
    code = "import tensorflow as tf\ntf.distribute.MultiWorkerMirroredStrategy()\ntf.keras.Model().fit(x)\n"
    legacy = {"TF_USE_LEGACY_KERAS": "1"}

    assert "perreplica_conversion" in met(exposures({"main.py": code}))
    assert "perreplica_conversion" in met(exposures({"main.py": code}, **legacy), NO)
    assert "perreplica_conversion" in met(
        exposures({"main.py": code + "import keras; keras.Model()"}, **legacy)
    )


@pytest.mark.parametrize(
    ("models", "agreed", "certainty"),
    [
        ({}, [], YES),
        ({"model.h5": '"time_major": false, "loss": "mse"'}, [], YES),
        ({"model.h5": '"time_major": false, "loss": "mse"'}, ["model.h5"], NO),
        ({"model.h5": "", "other.h5": '"time_major": false, "loss": "mse"'}, ["model.h5"], MAYBE),
    ],
)
def test_a_model_that_agreed_on_both_sides_outranks_the_reading(exposures, models, agreed, certainty):
    code = 'import keras\nkeras.layers.GRU(2)\nmodel.compile(loss="mse")\nkeras.models.load_model("model.h5")'

    by_case = exposures({"main.py": code, **models}, agreed)

    assert by_case["h5_time_major"].certainty == certainty
    assert by_case["h5_mse_loss"].certainty == certainty


@pytest.mark.parametrize(("answer", "certainty"), [(True, NO), (False, YES), (None, MAYBE)])
def test_a_bug_is_met_through_the_import_that_the_new_side_chooses(tmp_path, answer, certainty):
    code = """
        import tensorflow as tf
        if tf.__version__ >= "2.16":
            import tf_keras as keras
        else:
            import keras
        keras.callbacks.ModelCheckpoint("w.ckpt", save_weights_only=True)
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(code))
    source = read_source(tmp_path, ())
    graph = ImportGraph(source, [tmp_path])
    uses = read_uses(graph)
    branches = Branches(PYTHON, {} if answer is None else dict.fromkeys(uses.checks, answer))

    team = TeamCode(source, graph, uses, CATALOG.facts.api, branches=branches)

    assert team.exposure(CASES["checkpoint_weights_suffix"]).certainty == certainty


RULE = """
    [tool.repro.uses]
    name = "lib.run"
    with."mode|0".text = "^fast$"
    unless.with.safe.text = "True"
    check = "Whether the mode is fast."
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "options", "code", "category", "possible"),
    [
        ('lib.run("fast")', [], 1, "introduced", None),
        ('lib.run("fast", safe=True)', [], 0, "unrelated", None),
        ("lib.run(input())", [], 0, "unrelated", "Whether the mode is fast."),
        ("lib.run(input())", ["--strict"], 1, "introduced", "Whether the mode is fast."),
    ],
)
def test_a_gate_blocks_on_what_is_certain_and_lists_what_is_possible(
    project, index, call, options, code, category, possible
):
    for version in "12":
        index.wheel("lib", version, code="def run(mode, safe=False): pass")
    body = "import lib\nif lib.VERSION == '2': raise KeyError('the bug')"
    project.case("fast_mode", body, dependencies=["lib"], tables=RULE, affected='{ lib = ">=2" }')
    project.write("requirements.txt", "lib==1")
    project.write("app.py", f"import lib\n{call}")

    run = project.repro("gate", "--upgrade", "lib==2", "--python", PYTHON, "--no-run", *options)

    (finding,) = run.gate[category]
    assert (run.code, finding["name"], finding["possible"]) == (code, "fast_mode", possible)
    assert finding["used_at"] == ([] if "safe" in call else [f"app.py:2: {call}"])
    assert ("to check: Whether the mode is fast." in run.output) == bool(possible)


def test_a_rule_may_name_the_standard_library_though_python_stays(project, index):
    for version in "12":
        index.wheel("lib", version)
    body = "import lib\nif lib.VERSION == '2': raise KeyError('the bug')"
    tables = '[tool.repro.uses]\nname = "pickle.load"'
    project.case("old_files", body, dependencies=["lib"], tables=tables, affected='{ lib = ">=2" }')
    project.write("requirements.txt", "lib==1")
    project.write(
        "app.py", "import lib\nfrom pickle import load as read\n\ndef rows(file):\n    return read(file)"
    )

    run = project.repro("gate", "--upgrade", "lib==2", "--python", PYTHON)

    assert [finding["used_at"] for finding in run.gate["introduced"]] == [["app.py:5: return read(file)"]]


def test_check_names_the_example_that_the_rule_gets_wrong(project):
    examples = (
        "[tool.repro.examples]\nstart = 'import lib'\nmeet = ['lib.run(\"fast\")', 'lib.run(\"slow\")']"
    )
    assert project.repro("check", "jinja_soft_unicode").code == 3
    project.case("fast_mode", tables=textwrap.dedent(RULE) + examples)

    run = project.repro("check", "fast_mode")

    assert run.code == 1
    assert (
        'does not meet the bug. By `examples`, it meets it:\n    import lib\n    lib.run("slow")'
        in run.output
    )


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ('[tool.repro.uses]\nnmae = "lib.run"', "unknown key 'nmae'. Did you mean 'name'?"),
        ('[tool.repro.uses]\nany = [{ text = "a" }]', "'text' describes one use. Give it beside a `name`."),
        ('[tool.repro.uses]\nname = "lib.run("', "is no dotted name"),
        ('[tool.repro.uses]\nname = "a"\nwith.b.text = "("', "tool.repro.uses.with.b.text:"),
        ('[tool.repro.examples]\nmeet = ["lib.run("]', "this is no Python"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_line_and_cause(project, tables, cause):
    project.case("wrong", tables=tables)

    run = project.repro("list")

    assert run.code == 2
    assert cause in run.output
    assert "repros/wrong.py:1" in run.output


@pytest.mark.parametrize(
    ("present", "needs", "conditions"),
    [
        (
            {"tensorflow": "2.17.0", "keras": "3.5.0", "jax": "0.4"},
            ["tensorflow", "keras"],
            ["tensorflow>=2"],
        ),
        ({"keras": "3.5.0", "torch": "2.4"}, ["keras"], ["keras>=3", "torch"]),
        ({"keras": "3.5.0"}, ["tensorflow", "keras"], ["tensorflow>=2"]),
    ],
)
def test_a_keras_case_does_without_tensorflow_beside_another_backend(present, needs, conditions):
    case = CASES["checkpoint_weights_suffix"].for_packages(present)

    assert ([need.name for need in case.reported.packages], list(map(str, case.applies))) == (
        needs,
        conditions,
    )


def test_source_is_searched_for_within_a_named_rule_too(project):
    tables = """
        [tool.repro.uses]
        name = "lib.load"
        unless = { source = "# safe" }
        [tool.repro.examples]
        start = "import lib"
        meet = ["lib.load()"]
        do_not_meet = ["lib.load()  # safe"]
    """
    project.case("ours", tables=tables)

    assert "2 examples checked, 0 wrong" in project.repro("check", "ours").output
