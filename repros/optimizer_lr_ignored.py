# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.11.0", "keras==2.11.0"]
#
# [tool.uv]
# exclude-newer = "2022-12-09T23:59:59Z"
#
# [tool.repro]
# title = "From Keras 2.11, an optimizer given lr= trains at its default rate"
# source = "https://github.com/tensorflow/tensorflow/issues/58831"
# signature = 'AssertionError: the optimizer ignored lr'
# applies = { tensorflow = ">=2.8", keras = "<3" }
# affected = { keras = ">=2.11" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.long-name]
# summary = "Write learning_rate= instead."
# args = ["--long-name"]
#
# [tool.repro.uses]
# any = [
#     { name = "keras.optimizers.*", with.lr = {}, unless = "keras.optimizers.legacy.*" },
#     { name = "keras.optimizers.get", with.0.item.key.text = "^lr$" },
# ]
# check = "Whether the optimizer's keywords include lr."
#
# [tool.repro.examples]
# start = 'from tensorflow.keras import optimizers'
# meet = ['optimizers.Adam(lr=rate)']
# may_meet = ['optimizers.Adam(**settings)']
# do_not_meet = ['lr = 1e-3; optimizers.Adam(learning_rate=lr)', 'optimizers.legacy.Adam(lr=0.1)']
# ///
"""Takes one step of SGD along a gradient of 1. Keras 3 refuses `lr` outright, which is another matter."""

import sys

import numpy as np
import tensorflow as tf

optimizer = tf.keras.optimizers.SGD(**{"learning_rate" if "--long-name" in sys.argv else "lr": 0.5})
weight = tf.Variable(1.0)
optimizer.apply_gradients([(tf.constant(1.0), weight)])
step = 1 - float(weight)

assert not np.isclose(step, 0.01), f"the optimizer ignored lr: it stepped by {step:.2f} instead of 0.5"
assert step == 0.5, step
