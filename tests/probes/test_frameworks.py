"""Saved models and neighbouring packages, across upgrades of the real frameworks."""

import shutil
import subprocess

import pytest
from uv import find_uv_bin

from harness.core.activity import Activity
from harness.core.model import Python
from harness.project.loading import load_project
from harness.resolve.resolver import Resolver
from tests.support.projects import ROOT

pytestmark = pytest.mark.frameworks
GATE = ["gate", "--from", "requirements.txt"]
DATES = ["--python", "3.11", "--from-date", "2024-09-03", "--to-date", "2024-12-01"]


@pytest.fixture
def team(project, monkeypatch):
    """Give a project with the user's own cache, since these environments take a while to compile."""
    del project.variables["REPRO_CACHE_DIR"]
    monkeypatch.chdir(project.root)
    return project


def save_models(team, requirements, script):
    """Make these requirements the team's, and run the script that saves its models beside them."""
    team.write("requirements.txt", "\n".join(requirements))
    resolver = Resolver(load_project(here=team.root), Activity())
    python = resolver.interpreters.provide(Python("3.11")).executable
    uv_run = [find_uv_bin(), "run", "--no-project", f"--python={python}", "--exclude-newer=2024-09-03"]
    team.write("make_models.py", script)
    subprocess.run([*uv_run, "--with-requirements=requirements.txt", "make_models.py"], check=True)
    (team.root / "make_models.py").unlink()


def reasons_of_models(run, list_name):
    """Return the reason of each model in one list of gate.json, by its name."""
    models = [finding for finding in run.gate[list_name] if finding["kind"] == "model"]
    return {model["name"]: model["reason"] for model in models}


def model_options(*names):
    return [f"--model={name}" for name in names]


def test_a_savedmodel_of_keras_2_blocks_tensorflow_2_17_and_passes_with_legacy_keras(team):
    shutil.copy(ROOT / "repros/checkpoint_weights_suffix.py", team.root / "repros")
    save_models(
        team,
        ["tensorflow-cpu==2.15.1"],
        """
        import tensorflow as tf
        model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(3,))])
        model.save("saved")
        model.export("exported")
        # Keras 3 gave hard_sigmoid another slope.
        tf.keras.Sequential([tf.keras.layers.Activation("hard_sigmoid", input_shape=(3,))]).save("slope.h5")
        open("small.tflite", "wb").write(tf.lite.TFLiteConverter.from_keras_model(model).convert())
        """,
    )
    team.write("serve.py", "import tensorflow as tf\nmodel = tf.keras.models.load_model('saved')\n")
    models = model_options("saved", "slope.h5", "exported", "small.tflite")

    run = team.repro(*GATE, "--upgrade", "tensorflow==2.17.0", *DATES, *models)

    assert (run.code, run.finding_names("introduced")) == (1, ["saved", "slope.h5"])
    assert run.finding_names("unrelated") == ["checkpoint_weights_suffix"]
    broken = reasons_of_models(run, "introduced")
    assert "it does not load: ValueError: File format not supported" in broken["saved"]
    assert "its outputs differ: the largest difference is 0.0321," in broken["slope.h5"]
    assert list(reasons_of_models(run, "unchanged")) == ["exported", "small.tflite"]
    assert "It passes with legacy-keras" in run.output
    assert run.gate["way_through"]["moves"] == [{"name": "tf-keras", "before": None, "after": "2.17.0"}]


def test_keras_models_that_agree_or_need_the_teams_module(team):
    team.write(
        "layers.py",
        """
        import keras
        class Twice(keras.layers.Layer):
            def call(self, x): return 2 * x
        """,
    )
    save_models(
        team,
        ["tensorflow-cpu==2.17.0", "keras==3.5.0"],
        """
        import keras, layers
        words, age = keras.Input((5,), dtype="int32", name="words"), keras.Input((1,), name="age")
        embedded = keras.layers.Flatten()(keras.layers.Embedding(10, 2)(words))
        scores = keras.layers.Dense(2)(keras.layers.concatenate([embedded, age]))
        keras.Model({"words": words, "age": age}, scores).save("same.keras")
        keras.Sequential([keras.Input((3,)), layers.Twice()]).save("custom.keras")
        """,
    )
    gate = [*GATE, "--upgrade", "keras==3.7.0", *DATES]
    before = (team.root / "same.keras").read_bytes()

    run = team.repro(*gate, "--model", "same.keras", "--model", "custom.keras")

    unchanged = reasons_of_models(run, "unchanged")
    assert "its outputs agree: the largest difference is 0," in unchanged["same.keras"]
    assert "--model-import" in reasons_of_models(run, "unknown")["custom.keras"]
    assert (team.root / "same.keras").read_bytes() == before
    assert team.repro(*gate, "--model", "custom.keras", "--model-import", "layers").code == 0


def test_numpy_2_beside_an_old_matplotlib_is_blocked_by_the_import_alone(team):
    team.write("requirements.txt", "numpy==1.26.4\nmatplotlib==3.7.2\n")
    team.write("plot.py", "import numpy as np\nimport matplotlib.pyplot as plt\n")

    run = team.repro(*GATE, "--upgrade", "numpy==2.0.0", "--python", "3.11")

    assert (run.code, run.finding_names("introduced")) == (1, ["matplotlib.pyplot"])
    assert run.finding_names("unchanged") == ["numpy"]
    assert run.gate["introduced"][0]["used_at"] == ["plot.py:2"]


def test_pickled_estimators_are_loaded_and_fed(team):
    save_models(
        team,
        ["scikit-learn==1.1.3", "numpy==1.26.4", "pandas==1.5.3"],
        """
        import pickle, joblib, pandas as pd
        from sklearn import compose, linear_model, pipeline, preprocessing, tree
        table = pd.DataFrame({"town": ["Köln", "Bonn"] * 3, "size": [1, 2, 3, 4, 5, 6]})
        joblib.dump(tree.DecisionTreeClassifier().fit([[0], [1]], ["ja", "nö"]), "tree.joblib", compress=3)
        line = linear_model.LinearRegression().fit(table[["size"]], table["size"] * 2)
        pickle.dump({"model": line, "version": 1}, open("line.pkl", "wb"))
        towns = compose.make_column_transformer((preprocessing.OneHotEncoder(), ["town"]))
        joblib.dump(pipeline.make_pipeline(towns, linear_model.Ridge()).fit(table, range(6)), "towns.joblib")
        pickle.dump([1, 2], open("data.pkl", "wb"))
        """,
    )
    models = model_options("tree.joblib", "line.pkl", "towns.joblib", "data.pkl")

    run = team.repro(*GATE, "--upgrade", "scikit-learn==1.5.2", *DATES, *models)

    broken = reasons_of_models(run, "introduced")
    assert list(broken) == ["tree.joblib", "towns.joblib"]
    assert "it does not load: ValueError: node array" in broken["tree.joblib"]
    assert "its outputs agree" in reasons_of_models(run, "unchanged")["line.pkl"]
    assert "it holds a list, and no estimator" in reasons_of_models(run, "unknown")["data.pkl"]


def test_a_model_that_is_trained_on_takes_a_step_on_each_side(team):
    save_models(
        team,
        ["tensorflow-cpu==2.15.1"],
        """
        import numpy as np, tensorflow as tf
        model = tf.keras.Sequential([tf.keras.layers.Dense(3, "softmax", input_shape=(2,))])
        model.compile("adam", "sparse_categorical_crossentropy")
        model.fit(np.ones((4, 2)), np.zeros(4), verbose=0)
        for name in ("resumed.h5", "compiled.h5", "served.h5"):
            model.save(name)
        """,
    )
    team.write(
        "train.py",
        """
        from tensorflow.keras.models import load_model
        def train(x, y):
            resumed = load_model("resumed.h5")
            resumed.fit(x, y)
            compiled = load_model("compiled.h5")
            compiled.compile("adam", "sparse_categorical_crossentropy")
            compiled.fit(x, y)
            return load_model("served.h5")
        """,
    )
    models = model_options("resumed.h5", "compiled.h5", "served.h5")
    upgrade = ["--upgrade", "tensorflow==2.17.0", "keras==3.4.1"]

    run = team.repro(*GATE, *upgrade, *DATES, *models)

    broken = reasons_of_models(run, "introduced")
    assert "fails in a training step: ValueError: Unknown variable" in broken["resumed.h5"]
    unchanged = reasons_of_models(run, "unchanged")
    assert unchanged.keys() == {"compiled.h5", "served.h5"}
    assert "training" in unchanged["compiled.h5"]
    assert "training" not in unchanged["served.h5"]


def test_a_table_of_polars_and_a_picture_are_compared_by_their_values(team):
    team.write("requirements.txt", "polars==0.19.19\npillow==10.0.1\n")
    team.write(
        "counts.py",
        """
        import polars as pl
        sales = pl.DataFrame({"shop": ["a", "a"], "sale": [1, None]})
        sales.group_by("shop").agg(pl.col("sale").count()).write_parquet("counts.parquet")
        """,
    )
    team.write(
        "label.py",
        """
        from PIL import Image, ImageDraw
        label = Image.new("L", (120, 30))
        ImageDraw.Draw(label).text((2, 2), "Total", fill=255)
        label.save("label.png")
        """,
    )
    team.write(
        "sound.py",
        """
        import polars as pl
        from PIL import Image
        pl.DataFrame({"sale": [1, None]}).write_parquet("sales.parquet")
        Image.new("L", (120, 30)).save("plain.png")
        """,
    )
    scripts = [f"--script={name}.py" for name in ("counts", "label", "sound")]

    run = team.repro("gate", "--upgrade=polars==0.20.31", "--upgrade=pillow==10.4.0", *DATES, *scripts)

    assert run.finding_names("introduced") == ["counts.py", "label.py"]
    assert run.finding_names("unknown") == []
