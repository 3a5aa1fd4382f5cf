# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "keras==3.15.0"]
#
# [tool.uv]
# exclude-newer = "2026-07-15T23:59:59Z"
#
# [tool.repro]
# title = "Given a dict with one key too many, a model reads the wrong column"
# source = "https://github.com/keras-team/keras/issues/23258"
# signature = 'AssertionError: the model read a column that is not its input'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.4,<3.16" }
# uses = ['\bInput\s*\(']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.drop-keys]
# summary = "Remove the keys that are no inputs of the model before you feed it."
# args = ["--drop-keys"]
# ///
"""Feeds a model that doubles `price` a row that also has an id, which sorts first."""

import sys

import numpy as np
import tensorflow as tf

price = tf.keras.Input((1,), name="price")
model = tf.keras.Model({"price": price}, tf.keras.layers.Rescaling(2.0)(price))
row = {"id": np.full((1, 1), 500, "float32"), "price": np.full((1, 1), 3, "float32")}
if "--drop-keys" in sys.argv:
    del row["id"]
doubled = model.predict(row, verbose=0).item()

assert doubled != 1000, f"the model read a column that is not its input: {doubled} instead of 6"
assert doubled == 6, doubled
