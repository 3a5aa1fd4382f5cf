# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.11.0", "horovod==0.27.0"]
#
# [tool.uv]
# exclude-newer = "2023-03-01T23:59:59Z"
#
# [tool.repro]
# title = "Horovod 0.27 refuses the optimizers that Keras 2.11 made the default"
# source = "https://github.com/horovod/horovod/issues/3860"
# signature = 'ValueError: Optimizer has to be an instance of tensorflow\.keras\.optimizers\.legacy\.Optimizer'
# applies = { horovod = "*", tensorflow = ">=2,<2.16" }
# affected = { horovod = "==0.27.0", tensorflow = ">=2.11" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-optimizer]
# summary = "Use the optimizer of the same name from tf.keras.optimizers.legacy."
# args = ["--legacy-optimizer"]
#
# [tool.repro.uses]
# name = ["horovod.keras.DistributedOptimizer", "horovod.tensorflow.keras.DistributedOptimizer"]
# unless.with."optimizer|0" = "keras.optimizers.legacy.*"
# check = "Whether this optimizer is from tf.keras.optimizers.legacy."
#
# [tool.repro.examples]
# start = 'import horovod.tensorflow.keras as hvd; from tensorflow.keras import optimizers'
# meet = ['hvd.DistributedOptimizer(optimizers.Adam())']
# may_meet = ['hvd.DistributedOptimizer(optimizer)']
# do_not_meet = ['hvd.DistributedOptimizer(optimizers.legacy.Adam())']
# ///
"""Wraps a stock Keras optimizer for Horovod, and trains with it.

Horovod has no wheels and must be compiled against this TensorFlow, so a bare `uv run` is not enough.
"""

import sys

import horovod.tensorflow.keras as hvd
import numpy as np
import tensorflow as tf

hvd.init()
optimizers = tf.keras.optimizers.legacy if "--legacy-optimizer" in sys.argv else tf.keras.optimizers
optimizer = hvd.DistributedOptimizer(optimizers.Adam(learning_rate=0.05))

model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(4,), kernel_initializer="zeros")])
model.compile(optimizer=optimizer, loss="mse")
features = np.random.RandomState(0).rand(64, 4).astype("float32")
losses = model.fit(features, features.sum(axis=1), batch_size=16, epochs=3, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, f"the model did not learn: {losses}"
assert ("GPU" in model.weights[0].device) == bool(tf.config.list_physical_devices("GPU")), (
    "on the wrong device"
)
