# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.1.1"]
#
# [tool.uv]
# exclude-newer = "2024-03-19T23:59:59Z"
#
# [tool.repro]
# title = "A model that was compiled with loss=\"mse\" does not load from .h5"
# source = "https://github.com/keras-team/keras/issues/19330"
# signature = ["TypeError: Could not locate function 'mse'", "Could not deserialize 'keras.metrics.mse'"]
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.0.2,<3.16" }
# uses = ['\.(h5|hdf5)\b', '\bload_model\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.custom-objects]
# summary = "Load it within keras.utils.custom_object_scope({'mse': keras.losses.MeanSquaredError()})."
# args = ["--custom-objects"]
# ///
"""Saves a compiled model in the old format, and loads it with the same Keras."""

import os
import sys
import tempfile

import numpy as np
import tensorflow as tf

inputs = tf.keras.Input((2,))
model = tf.keras.Model(inputs, tf.keras.layers.Dense(1)(inputs))
model.compile("sgd", "mse")
batch = np.ones((2, 2), "float32")
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    known = {"mse": tf.keras.losses.MeanSquaredError()} if "--custom-objects" in sys.argv else {}
    with tf.keras.utils.custom_object_scope(known):
        loaded = tf.keras.models.load_model(path)
np.testing.assert_allclose(loaded(batch), model(batch))
