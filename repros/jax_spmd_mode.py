# /// script
# requires-python = "==3.12.*"
# dependencies = ["keras==3.9.2", "jax==0.6.1"]
#
# [tool.uv]
# exclude-newer = "2025-05-22T23:59:59Z"
#
# [tool.repro]
# title = "Keras on JAX calls jax.spmd_mode, which JAX 0.6.1 removed"
# source = "https://github.com/keras-team/keras/pull/21164"
# signature = '''AttributeError: module 'jax' has no attribute 'spmd_mode''''
# applies = { keras = ">=3", jax = "*" }
# affected = { keras = "<3.10", jax = ">=0.6.1" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-jax]
# summary = "Pin jax<0.6.1."
# dependencies = ["jax<0.6.1"]
#
# [tool.repro.uses]
# all = [{ name = [".fit", ".evaluate", ".predict"] }, "keras.*"]
# any = [{ sets = "KERAS_BACKEND=jax" }, { unless = [{ installed = "tensorflow" }, { installed = "torch" }] }, { possibly = true }]
# unless = [{ sets = "KERAS_BACKEND=tensorflow" }, { sets = "KERAS_BACKEND=torch" }]
# check = "Whether Keras runs on its JAX backend."
#
# [tool.repro.examples]
# start = 'import os, keras'
# meet = ['os.environ["KERAS_BACKEND"] = "jax"; keras.Sequential().fit(x, y)']
# do_not_meet = [
#     'os.environ["KERAS_BACKEND"] = "torch"; keras.Sequential().fit(x, y)',
#     'import jax; jax.numpy.ones(3)',
# ]
# ///
"""Trains one weight for one step on the JAX backend."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

inputs = keras.Input((1,))
model = keras.Model(inputs, keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")(inputs))
model.compile(keras.optimizers.SGD(0.1), "mse")
ones = np.ones((4, 1), "float32")
model.fit(ones, ones, batch_size=4, verbose=0)
np.testing.assert_allclose(model.get_weights()[0], 0.2, atol=1e-5)
