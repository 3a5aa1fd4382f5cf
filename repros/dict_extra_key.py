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
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.drop-keys]
# summary = "Remove the keys that are no inputs of the model before you feed it."
# args = ["--drop-keys"]
#
# [tool.repro.uses]
# all = [
#     { name = [".fit", ".predict", ".evaluate", ".predict_on_batch", ".train_on_batch", ".test_on_batch"], with."x|0" = { is = "dict", key.unless.name_of = "keras.*Input" } },
#     { name = ["keras.Input", "keras.layers.Input"], with.name = {} },
#     { name = ["keras.Model", "keras.models.Model"], with."inputs|0".any = [{ is = "dict" }, { is = "list" }] },
# ]
# check = "Whether the dicts that the model is fed have a key that is none of its inputs."
#
# [tool.repro.examples]
# start = 'import keras; price = keras.Input((1,), name="price"); model = keras.Model({"price": price}, price)'
# meet = ['model.predict({"id": ids, "price": prices})']
# may_meet = ['model.fit(dataset)']
# do_not_meet = ['model.predict({"price": prices})', 'model.predict([prices])']
# ///
"""Feeds a model that doubles `price` a row that also has an id, which sorts first."""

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

price = keras.Input((1,), name="price")
model = keras.Model({"price": price}, keras.layers.Rescaling(2.0)(price))
row = {"id": np.full((1, 1), 500, "float32"), "price": np.full((1, 1), 3, "float32")}
if "--drop-keys" in sys.argv:
    del row["id"]
doubled = model.predict(row, verbose=0).item()

assert doubled != 1000, f"the model read a column that is not its input: {doubled} instead of 6"
assert doubled == 6, doubled
