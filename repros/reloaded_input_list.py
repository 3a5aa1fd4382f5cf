# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "keras==3.10.0"]
#
# [tool.uv]
# exclude-newer = "2025-05-27T23:59:59Z"
#
# [tool.repro]
# title = "After a model is saved and loaded, its one input has become a list"
# source = "https://github.com/keras-team/keras/issues/21328"
# signature = '''AssertionError: the loaded model's input is a list'''
# applies = { tensorflow = ">=2.13" }
# affected = [{ keras = ">=3,<3.3" }, { keras = "==3.4.*" }, { keras = "==3.10.*" }]
# uses = ['\.input\b', '\.input_shape\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.inputs]
# summary = "Use model.inputs[0]."
# args = ["--inputs"]
# ///
"""Asks a loaded model for its input, as code that cuts or extends a model does."""

import os
import sys
import tempfile

import tensorflow as tf

inputs = tf.keras.Input((3,))
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.keras")
    tf.keras.Model(inputs, tf.keras.layers.Dense(1)(inputs)).save(path)
    loaded = tf.keras.models.load_model(path)
first = loaded.inputs[0] if "--inputs" in sys.argv else loaded.input

assert not isinstance(first, list), f"the loaded model's input is a list: {first}"
assert tuple(first.shape) == (None, 3), first
