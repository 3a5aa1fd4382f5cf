# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.4.1"]
#
# [tool.uv]
# exclude-newer = "2024-08-19T23:59:59Z"
#
# [tool.repro]
# title = "A dict is matched to a list of named inputs in alphabetical order"
# source = "https://github.com/keras-team/keras/issues/20136"
# signature = 'AssertionError: the named inputs were swapped'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.4,<3.7" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.dict-model]
# summary = "Build the model on a dict of its inputs."
# args = ["--dict-model"]
#
# [tool.repro.uses]
# all = [
#     { name = [".fit", ".predict", ".evaluate", ".predict_on_batch", ".train_on_batch", ".test_on_batch"], with."x|0".is = "dict" },
#     { name = ["keras.Model", "keras.models.Model"], with."inputs|0" = { is = "list", in_order = false, item.with.name = {} } },
# ]
# check = "Whether a model that is built on a list of named inputs is fed a dict."
#
# [tool.repro.examples]
# start = 'import keras; revenue, cost = keras.Input((1,), name="revenue"), keras.Input((1,), name="cost")'
# meet = ['keras.Model([revenue, cost], profit).predict({"revenue": a, "cost": b})']
# may_meet = ['keras.Model([revenue, cost], profit).fit(dataset)']
# do_not_meet = [
#     'keras.Model([revenue, cost], profit).predict([a, b])',
#     'keras.Model([cost, revenue], profit).predict({"revenue": a, "cost": b})',
#     'keras.Model({"revenue": revenue, "cost": cost}, profit).predict({"revenue": a, "cost": b})',
# ]
# ///
"""Subtracts cost from revenue, in a model that is built on a list and fed by name."""

import os
import sys
from importlib.util import find_spec

import numpy as np

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras

revenue, cost = keras.Input((1,), name="revenue"), keras.Input((1,), name="cost")
inputs = {"revenue": revenue, "cost": cost} if "--dict-model" in sys.argv else [revenue, cost]
model = keras.Model(inputs, keras.layers.Subtract()([revenue, cost]))
row = {"revenue": np.full((1, 1), 9, "float32"), "cost": np.full((1, 1), 2, "float32")}
profit = model.predict(row, verbose=0).item()

assert profit != -7, f"the named inputs were swapped: {profit} instead of 7"
assert profit == 7, profit
