# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.5.0"]
#
# [tool.uv]
# exclude-newer = "2024-12-01T23:59:59Z"
#
# [tool.repro]
# title = "A dict of losses is matched to a list of outputs in alphabetical order, without an error"
# source = "https://github.com/keras-team/keras/issues/20596"
# signature = 'AssertionError: each output was given the loss of the other'
# applies = { tensorflow = ">=2.4", keras = "*" }
# affected = { keras = ">=3.5,<3.7" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.loss-list]
# summary = "Give the losses as a list, in the order of the outputs."
# args = ["--loss-list"]
#
# [tool.repro.uses]
# name = ".compile"
# with."loss|1" = { is = "dict", alike = false }
# any = [
#     { on = { name = ["keras.Model", "keras.models.Model"], with."outputs|1" = { is = "list", in_order = false } } },
#     # Where the outputs cannot be read, the losses are taken to be in their order.
#     { with."loss|1".in_order = false, unless.on = { with."outputs|1".any = [{ is = "dict" }, { in_order = true }], surely = true } },
# ]
# unless.on = { name = ["keras.Sequential", "keras.models.Sequential", "tf_keras.*"], surely = true }
# check = "Whether a dict of losses goes with a list of outputs whose names are not in alphabetical order."
#
# [tool.repro.examples]
# start = 'import keras; width, height = keras.layers.Dense(1, name="width")(x), keras.layers.Dense(1, name="height")(x)'
# meet = [
#     'LOSSES = {"height": "mae", "width": "mse"}; keras.Model(x, [width, height]).compile("sgd", loss=LOSSES)',
#     'model.compile(loss=dict(width="mse", height="mae"))',
# ]
# may_meet = ['model.compile(loss=settings.loss)']
# do_not_meet = [
#     'keras.Model(x, [height, width]).compile(loss={"width": "mse", "height": "mae"})',
#     'keras.Model(x, [width, height]).compile(loss=["mse", "mae"])',
#     'model.compile(loss=keras.losses.Huber())',
# ]
# ///
"""Evaluates a model whose two outputs are not in alphabetical order, on data with a known loss."""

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
outputs = [keras.layers.Activation("linear", name=name)(inputs) for name in ("width", "height")]
model = keras.Model(inputs, outputs)
losses = {"width": "mean_squared_error", "height": "mean_absolute_error"}
model.compile("sgd", list(losses.values()) if "--loss-list" in sys.argv else losses)

# Both outputs are 0, so the right loss is 3 * 3 + 10, and the swapped one 3 + 10 * 10.
zeros = np.zeros((4, 1), "float32")
loss = model.evaluate(zeros, [zeros + 3, zeros + 10], verbose=0, return_dict=True)["loss"]
assert not np.isclose(loss, 103), "each output was given the loss of the other"
np.testing.assert_allclose(loss, 19)
