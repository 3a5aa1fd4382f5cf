# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.5.0"]
#
# [tool.uv]
# exclude-newer = "2024-09-03T23:59:59Z"
#
# [tool.repro]
# title = "ModelCheckpoint refuses a path for weights that does not end in .weights.h5"
# source = "https://github.com/tensorflow/tensorflow/issues/74342"
# signature = 'ValueError: When using `save_weights_only=True` in `ModelCheckpoint`, the filepath provided must end in `\.weights\.h5`'
# applies = { tensorflow = ">=2" }
# affected = { tensorflow = ">=2.16", keras = ">=3" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
# applies = { tensorflow = "*" }
#
# [tool.repro.workarounds.weights-h5]
# summary = "End the path in .weights.h5. Checkpoints in TensorFlow's own format have to be saved again."
# args = ["epoch.weights.h5"]
#
# [tool.repro.uses]
# name = "keras.callbacks.ModelCheckpoint"
# with."save_weights_only|4".text = "True"
# unless = { with."filepath|0".text = '\.weights\.h5$' }
# check = "Whether the path of a checkpoint of weights ends in .weights.h5."
#
# [tool.repro.examples]
# start = 'from tensorflow.keras.callbacks import ModelCheckpoint'
# meet = ['ModelCheckpoint(f"{folder}/cp.ckpt", save_weights_only=True)']
# may_meet = ['ModelCheckpoint(path, save_weights_only=True)']
# do_not_meet = [
#     'ModelCheckpoint("cp.weights.h5", save_weights_only=True)',
#     'ModelCheckpoint("best.keras")',
# ]
# ///
"""Saves weights during training under a name like the tutorials' cp.ckpt, and loads them into a new model."""

import os
import sys
import tempfile
from importlib.util import find_spec

import numpy as np

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras


def build():
    inputs = keras.Input((3,))
    return keras.Model(inputs, keras.layers.Dense(1)(inputs))


with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, sys.argv[1] if sys.argv[1:] else "epoch.ckpt")
    trained, restored = build(), build()
    trained.compile("sgd", "mse")
    checkpoint = keras.callbacks.ModelCheckpoint(path, save_weights_only=True)
    trained.fit(np.ones((8, 3), "float32"), np.zeros((8, 1), "float32"), callbacks=[checkpoint], verbose=0)
    restored.load_weights(path)
    for saved, loaded in zip(trained.get_weights(), restored.get_weights()):
        np.testing.assert_array_equal(saved, loaded)
