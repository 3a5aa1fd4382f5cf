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
# uses = ['\bInput\s*\(']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.dict-model]
# summary = "Build the model on a dict of its inputs."
# args = ["--dict-model"]
# ///
"""Subtracts cost from revenue, in a model that is built on a list and fed by name."""

import sys

import numpy as np
import tensorflow as tf

revenue, cost = tf.keras.Input((1,), name="revenue"), tf.keras.Input((1,), name="cost")
inputs = {"revenue": revenue, "cost": cost} if "--dict-model" in sys.argv else [revenue, cost]
model = tf.keras.Model(inputs, tf.keras.layers.Subtract()([revenue, cost]))
row = {"revenue": np.full((1, 1), 9, "float32"), "cost": np.full((1, 1), 2, "float32")}
profit = model.predict(row, verbose=0).item()

assert profit != -7, f"the named inputs were swapped: {profit} instead of 7"
assert profit == 7, profit
