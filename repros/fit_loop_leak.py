# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.15.1"]
#
# [tool.uv]
# exclude-newer = "2024-07-01T23:59:59Z"
#
# [tool.repro]
# title = "From TensorFlow 2.14, each model that Keras 2 trains leaves its graphs in memory, even after clear_session"
# source = "https://github.com/keras-team/tf-keras/pull/898"
# signature = 'AssertionError: the graphs of discarded models stay in memory'
# # Keras 3.3 to 3.5 leak graphs too, and 3.0 and 3.16 do not. The edges of that range have not been run.
# applies = { tensorflow = ">=2.12", keras = "<3" }
# affected = { tensorflow = ">=2.14" }
# timeout = 180
# memory = "1G"
#
# [tool.repro.workarounds.no-aggregation]
# summary = "On one device, set optimizer.aggregate_gradients = list before the model is compiled."
# args = ["--no-aggregation"]
#
# [tool.repro.uses]
# any = [
#     # A search trains many models in one process. A few dozen would do no harm.
#     { all = [{ name = "keras_tuner.*", with.max_trials.text = '^\d{3,}$' }, { name = ".search", on = "keras_tuner.*", surely = true }] },
#     { all = [{ name = ".optimize", on = "optuna.create_study", with."n_trials|1".text = '^\d{3,}$' }, ".fit", "keras.*", { name = ".compile", any = [{ with.loss = {} }, { with.optimizer = {} }] }] },
#     { all = { name = ".search", on = "keras_tuner.*", surely = true }, possibly = true },
#     # A loop that makes a model and fits it.
#     { all = [{ source = '^([ \t]*)(?:for|while) .*:\n(?:(?:\1[ \t].*)?\n)*?\1[ \t].*(?:\.compile|(?:build|create|make|get)_\w*model\w*|\bclear_session)\(' }, ".fit", "keras.*"], possibly = true },
# ]
# unless.source = '^[^#\n]*\.aggregate_gradients = '
# check = "Whether one process trains hundreds of models."
#
# [tool.repro.examples]
# start = 'from tensorflow import keras'
# meet = [
#     'import keras_tuner; keras_tuner.RandomSearch(build, max_trials=500).search(x, y)',
#     "import optuna\ndef objective(trial):\n    model = keras.Sequential()\n    model.compile(loss='mse')\n    model.fit(x, y)\noptuna.create_study().optimize(objective, n_trials=200)",
# ]
# may_meet = [
#     "for shop in shops:\n    model = keras.Sequential()\n    model.compile('adam', 'mse')\n    model.fit(sales[shop])",
#     'import keras_tuner; keras_tuner.RandomSearch(build, max_trials=5).search(x, y)',
# ]
# do_not_meet = [
#     "model = keras.Sequential()\nmodel.compile('adam', 'mse')\nfor part in parts:\n    model.fit(part)",
#     "for shop in shops:\n    adam.aggregate_gradients = list\n    model.compile(adam, 'mse')\n    model.fit(sales[shop])",
# ]
# ///
"""Trains and discards models, as a search or a cross-validation does, and counts the graphs that live on."""

import gc
import sys

import numpy as np
import tensorflow as tf

keras = tf.keras
ones = np.ones((2, 1), "float32")


def graphs():
    # One collection only frees what kept the next cycle alive.
    for _ in range(3):
        gc.collect()
    return sum(issubclass(type(one), tf.Graph) for one in gc.get_objects())


def trained():
    optimizer = keras.optimizers.SGD(0.1)
    if "--no-aggregation" in sys.argv:
        optimizer.aggregate_gradients = list
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(optimizer, "mse")
    model.fit(ones, ones, verbose=0)
    return model


# One model that is alive is the measure.
model = trained()
one = graphs()
for _ in range(7):
    keras.backend.clear_session()
    model = trained()
eight = graphs()
print(f"graphs: {one}, then {eight}")

assert one, "no graph was found"
assert eight < 2 * one, f"the graphs of discarded models stay in memory: {one} after one, {eight} after eight"
