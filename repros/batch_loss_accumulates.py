# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "keras==3.13.2"]
#
# [tool.uv]
# exclude-newer = "2026-03-31T23:59:59Z"
#
# [tool.repro]
# title = "train_on_batch and test_on_batch return the mean of all calls so far"
# source = "https://github.com/keras-team/keras/issues/22596"
# signature = 'AssertionError: the loss of one batch includes earlier batches'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3,<3.15" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.reset-metrics]
# summary = "Call model.reset_metrics() before each batch."
# args = ["--reset-metrics"]
#
# [tool.repro.uses]
# any = [".train_on_batch", ".test_on_batch"]
# unless = [".reset_metrics", { any = "tf_keras.*", unless = "keras.*" }]
#
# [tool.repro.examples]
# meet = ['loss = model.train_on_batch(x, y)']
# do_not_meet = ['model.fit(x, y)', 'model.reset_metrics(); loss = model.train_on_batch(x, y)']
# ///
"""Asks for the losses of two batches, which are 9 and 1."""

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

inputs = keras.Input((1,))
model = keras.Model(inputs, keras.layers.Dense(1, kernel_initializer="zeros")(inputs))
model.compile(keras.optimizers.SGD(0.0), "mse")
ones = np.ones((4, 1), "float32")
model.train_on_batch(ones, 3 * ones)
if "--reset-metrics" in sys.argv:
    model.reset_metrics()
loss = float(model.train_on_batch(ones, ones))

assert loss != 5, f"the loss of one batch includes earlier batches: {loss} instead of 1"
assert loss == 1, loss
