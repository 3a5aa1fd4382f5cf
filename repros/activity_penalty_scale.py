# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "keras==3.13.1"]
#
# [tool.uv]
# exclude-newer = "2026-01-16T23:59:59Z"
#
# [tool.repro]
# title = "An activity regularizer is as many times too strong as the batch has rows"
# source = "https://github.com/keras-team/keras/issues/22018"
# signature = 'AssertionError: the activity penalty was not divided by the batch size'
# applies = { tensorflow = ">=2.12" }
# affected = { keras = ">=3,<3.14" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.divide-factor]
# summary = "Divide the regularizer's factor by the batch size, and undo that with Keras 3.14."
# args = ["--divide-factor"]
#
# [tool.repro.uses]
# any = [
#     { name = "keras.layers.*", with.activity_regularizer.unless = { text = "^None$", surely = true }, surely = true },
#     { name = "keras.layers.ActivityRegularization", any = [{ with."l1|0" = {} }, { with."l2|1" = {} }] },
# ]
#
# [tool.repro.examples]
# start = 'from tensorflow.keras import layers, regularizers'
# meet = ['layers.Dense(32, activity_regularizer=regularizers.l1(1e-5))', 'layers.ActivityRegularization(l2=0.01)']
# do_not_meet = [
#     'layers.Dense(32, kernel_regularizer=regularizers.l1(1e-5))',
#     'layers.Dense(32, activity_regularizer=None)',
#     'layers.Dense(32, **settings)',
# ]
# ///
"""Evaluates a model that fits its data exactly, so that the loss is the penalty: 1 for each row's output."""

import sys

import numpy as np
import tensorflow as tf

ROWS = 8
penalty = tf.keras.regularizers.L1(1 / ROWS if "--divide-factor" in sys.argv else 1.0)
layer = tf.keras.layers.Dense(1, kernel_initializer="ones", activity_regularizer=penalty)
model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
model.compile("sgd", "mse")
ones = np.ones((ROWS, 1), "float32")
loss = model.evaluate(ones, ones, batch_size=ROWS, verbose=0)

assert loss != ROWS, f"the activity penalty was not divided by the batch size: {loss} instead of 1"
assert loss == 1, loss
