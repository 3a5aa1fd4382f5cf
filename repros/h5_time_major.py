# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.18.0", "keras==3.8.0"]
#
# [tool.uv]
# exclude-newer = "2025-01-11T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3 cannot load a GRU or LSTM that Keras 2 saved as .h5"
# source = "https://github.com/keras-team/keras/issues/20750"
# signature = '''Unrecognized keyword arguments passed to (GRU|LSTM|SimpleRNN): \{'time_major': False\}'''
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# uses = ['\.(h5|hdf5)\b', '\bload_model\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.subclass]
# summary = "Load it within a keras.utils.custom_object_scope that has a subclass of the layer, which drops time_major."
# args = ["--subclass"]
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
# ///
"""Loads a recurrent model whose file has the key that Keras 2 writes for every such layer."""

import json
import os
import sys
import tempfile

import h5py
import numpy as np
import tensorflow as tf


class TolerantGRU(tf.keras.layers.GRU):
    def __init__(self, *args, time_major=False, **kwargs):
        super().__init__(*args, **kwargs)


inputs = tf.keras.Input((3, 2))
model = tf.keras.Model(inputs, tf.keras.layers.GRU(2)(inputs))
batch = np.ones((1, 3, 2), "float32")
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        layer = config["config"]["layers"][-1]["config"]
        if "time_major" not in layer:
            # Only Keras 3 may get here, or the script would test a file that nobody has.
            assert hasattr(tf.keras, "ops")
            layer["time_major"] = False
            file.attrs["model_config"] = json.dumps(config)
    layers = {"GRU": TolerantGRU} if "--subclass" in sys.argv else {}
    with tf.keras.utils.custom_object_scope(layers):
        loaded = tf.keras.models.load_model(path)
np.testing.assert_allclose(loaded(batch), model(batch), atol=1e-5)
