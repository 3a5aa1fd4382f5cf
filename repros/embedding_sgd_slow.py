# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.15.1"]
#
# [tool.uv]
# exclude-newer = "2024-07-01T23:59:59Z"
#
# [tool.repro]
# title = "From Keras 2.11, each step of SGD takes time in proportion to an Embedding's whole table"
# source = "https://github.com/keras-team/keras/issues/18279"
# signature = 'AssertionError: a step costs more with a larger table'
# # Keras 3 lies in between: a large table costs it a few times more, which this script could not judge reliably.
# applies = { tensorflow = ">=2.10", keras = "<3" }
# affected = { keras = ">=2.11" }
# timeout = 180
# memory = "1500M"
#
# [tool.repro.workarounds.legacy]
# summary = "Use keras.optimizers.legacy.SGD."
# args = ["--legacy"]
#
# [tool.repro.uses]
# all = [
#     { name = "keras.layers.Embedding", with."input_dim|0".text = '^\d{6,}$' },
#     { any = ["keras.optimizers.SGD", { name = ".compile", with."optimizer|0".text = "^(?i:sgd)$", surely = true }] },
# ]
# check = "Whether the Embedding that SGD trains has 100,000 rows or more."
#
# [tool.repro.examples]
# start = 'from tensorflow import keras'
# meet = ['keras.layers.Embedding(1_000_000, 64); model.compile("sgd", "mse")', 'keras.layers.Embedding(input_dim=500_000, output_dim=64); keras.optimizers.SGD(0.1)']
# may_meet = ['keras.layers.Embedding(len(users), 64); keras.optimizers.SGD(0.1)']
# do_not_meet = [
#     'keras.layers.Embedding(1000, 64); keras.optimizers.SGD(0.1)',
#     'keras.layers.Embedding(1_000_000, 64); keras.optimizers.legacy.SGD(0.1)',
#     'keras.layers.Embedding(1_000_000, 64); model.compile("adam", "mse")',
# ]
# ///
"""Trains the same eight rows of a small table and of a large one, which should take the same CPU time."""

import sys
import time

import numpy as np
import tensorflow as tf

keras = tf.keras
optimizers = keras.optimizers.legacy if "--legacy" in sys.argv else keras.optimizers
ids, targets = np.arange(80).reshape(-1, 1) % 8, np.ones((80, 1, 32), "float32")


def cpu_seconds(rows):
    """Of the quickest epoch. The first one also traces the model."""
    table = keras.layers.Embedding(rows, 32, embeddings_initializer="zeros")
    model = keras.Sequential([keras.Input((1,), dtype="int32"), table])
    model.compile(optimizers.SGD(0.1), "mse")
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.process_time()))
    losses = model.fit(ids, targets, batch_size=8, epochs=3, callbacks=[clock], verbose=0).history["loss"]
    assert losses[-1] < losses[0], losses
    return min(np.diff(ends))


ratio = cpu_seconds(400_000) / cpu_seconds(8)
print(f"ratio: {ratio:.1f}")

assert ratio < 6, f"a step costs more with a larger table: {ratio:.0f} times the CPU time"
