# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.5.0"]
#
# [tool.uv]
# exclude-newer = "2024-09-03T23:59:59Z"
#
# [tool.repro]
# title = "save_weights refuses a path that does not end in .weights.h5"
# source = "https://github.com/lululxvi/deepxde/issues/1693"
# signature = 'ValueError: The filename must end in `\.weights\.h5`'
# applies = { tensorflow = ">=2" }
# affected = { keras = ">=3", tensorflow = ">=2.16" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.workarounds.weights-h5]
# summary = "End the path in .weights.h5, also where the weights are loaded."
# args = ["trained.weights.h5"]
#
# [tool.repro.uses]
# any = [
#     { name = ".save_weights", on = "keras.*", unless = { with."filepath|0".text = '\.weights\.(h5|json)$' } },
#     { name = ".save_weights", with."filepath|0".text = '(?<!\.weights)\.(h5|hdf5)$' },
# ]
# all = "keras.*"
# check = "Whether a Keras model's weights are saved under a path that does not end in .weights.h5."
#
# [tool.repro.examples]
# start = 'import keras; model = keras.Sequential()'
# meet = ['model.save_weights("cp.ckpt")', 'best.save_weights(folder + "/last.h5")']
# may_meet = ['model.save_weights(path)']
# do_not_meet = ['model.save_weights("m.weights.h5")', 'best.save_weights(f"{folder}/m.weights.h5")']
# ///
"""Saves a model's weights under a plain .h5 name, and loads them into a new model."""

import os
import sys
import tempfile

import numpy as np
import tensorflow as tf


def build():
    inputs = tf.keras.Input((3,))
    return tf.keras.Model(inputs, tf.keras.layers.Dense(1)(inputs))


with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, sys.argv[1] if sys.argv[1:] else "trained.h5")
    trained = build()
    restored = build()
    trained.save_weights(path)
    restored.load_weights(path)
    for saved, loaded in zip(trained.get_weights(), restored.get_weights()):
        np.testing.assert_array_equal(saved, loaded)
