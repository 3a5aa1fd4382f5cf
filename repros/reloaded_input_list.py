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
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.inputs]
# summary = "Use model.inputs[0]."
# args = ["--inputs"]
#
# [tool.repro.uses]
# all = [{ name = [".input", ".input_shape"], on = ".load_model" }, "keras.*load_model"]
# check = "Whether this model was loaded from a file, and has one input."
#
# [tool.repro.examples]
# start = 'import keras; loaded = keras.models.load_model("m.keras")'
# meet = ['print(loaded.input.shape)']
# may_meet = ['print(model.input_shape)']
# do_not_meet = ['print(loaded.inputs[0])', 'print(keras.Sequential().input)']
# ///
"""Asks a loaded model for its input, as code that cuts or extends a model does."""

import os
import sys
import tempfile
from importlib.util import find_spec

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras

inputs = keras.Input((3,))
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.keras")
    keras.Model(inputs, keras.layers.Dense(1)(inputs)).save(path)
    loaded = keras.models.load_model(path)
first = loaded.inputs[0] if "--inputs" in sys.argv else loaded.input

assert not isinstance(first, list), f"the loaded model's input is a list: {first}"
assert tuple(first.shape) == (None, 3), first
