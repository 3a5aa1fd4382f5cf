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
# uses = ['\b(train|test)_on_batch\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.reset-metrics]
# summary = "Call model.reset_metrics() before each batch."
# args = ["--reset-metrics"]
# ///
"""Asks for the losses of two batches, which are 9 and 1."""

import sys

import numpy as np
import tensorflow as tf

inputs = tf.keras.Input((1,))
model = tf.keras.Model(inputs, tf.keras.layers.Dense(1, kernel_initializer="zeros")(inputs))
model.compile(tf.keras.optimizers.SGD(0.0), "mse")
ones = np.ones((4, 1), "float32")
model.train_on_batch(ones, 3 * ones)
if "--reset-metrics" in sys.argv:
    model.reset_metrics()
loss = float(model.train_on_batch(ones, ones))

assert loss != 5, f"the loss of one batch includes earlier batches: {loss} instead of 1"
assert loss == 1, loss
