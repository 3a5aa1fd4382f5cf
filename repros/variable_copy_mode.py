# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.16.0", "numpy==1.26.4"]
#
# [tool.uv]
# exclude-newer = "2026-12-20T23:59:59Z"
#
# [tool.repro]
# title = "Beside NumPy 1, Keras 3.16 cannot save weights"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = 'keras\Wsrc\W[\s\S]{0,600}?ValueError: NoneType copy mode not allowed'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.16", numpy = "<2" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-keras]
# summary = "Pin keras<3.16."
# dependencies = ["keras<3.16"]
#
# [tool.repro.uses]
# any = [
#     { name = [".save", ".save_weights"], on = "keras.*" },
#     { name = [".save", ".save_weights"], with."filepath|0".text = '\.(keras|h5)$' },
#     "keras.*.save_model",
#     "keras.callbacks.ModelCheckpoint",
# ]
# all = "keras.*"
# check = "Whether this saves a Keras model or its weights."
#
# [tool.repro.examples]
# start = 'import keras, numpy; model = keras.Sequential()'
# meet = ['model.save_weights(path)', 'best.save("m.keras")']
# may_meet = ['best.save(path)']
# do_not_meet = ['model.fit(x, y); numpy.save("y.npy", y)']
# ///
"""Saves weights and loads them. Keras passes copy=None on to NumPy, which has that mode only from 2.0."""

import os
import tempfile
from importlib.util import find_spec

import numpy as np

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras


def build(initializer):
    inputs = keras.Input((2,))
    return keras.Model(inputs, keras.layers.Dense(1, kernel_initializer=initializer)(inputs))


with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.weights.h5")
    build("ones").save_weights(path)
    restored = build("zeros")
    restored.load_weights(path)
np.testing.assert_array_equal(restored.get_weights()[0], np.ones((2, 1)))
