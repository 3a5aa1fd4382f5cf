# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "keras==3.10.0"]
#
# [tool.uv]
# exclude-newer = "2025-07-26T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3 does not train a tf.Variable that a layer or a model holds"
# source = "https://github.com/tensorflow/tensorflow/issues/97599"
# signature = 'AssertionError: fit left the variable of the layer as it was'
# applies = { tensorflow = ">=2.12" }
# affected = { keras = ">=3" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.add-weight]
# summary = "Make the variable with self.add_weight()."
# args = ["--add-weight"]
#
# [tool.repro.uses]
# all = [
#     { name = "tensorflow.Variable", unless.with."trainable|1" = { text = "^False$", surely = true } },
#     # In the body of a class that derives from Layer or Model.
#     { source = '^class \w+\((?:[\w.]*\.)?(?:Layer|Model)\):.*\n(?:(?:[ \t#].*)?\n)*?[ \t]+self\.\w+ = (?:tf|tensorflow)\.Variable\((?!(?:[^()]|\((?:[^()]|\([^()]*\))*\))*trainable ?= ?False)' },
#     { name = ["keras.*Layer", "keras.*Model"] },
#     { name = [".fit", ".train_on_batch", ".trainable_variables", ".trainable_weights"] },
# ]
#
# [tool.repro.examples]
# start = 'import tensorflow as tf'
# meet = ["class Scale(tf.keras.layers.Layer):\n    def build(self, shape):\n        self.factor = tf.Variable(tf.ones(shape[1:]))\nmodel.fit(x, y)"]
# do_not_meet = [
#     "class Count(tf.keras.layers.Layer):\n    def build(self, shape):\n        self.calls = tf.Variable(tf.zeros(()), trainable=False)\nmodel.fit(x, y)",
#     "class Scale(tf.Module):\n    def __init__(self):\n        self.factor = tf.Variable(1.0)\ntf.keras.Model().fit(x, y)",
#     "class Net(tf.keras.Model):\n    pass\nstep = tf.Variable(0)\nNet().fit(x, y)",
# ]
# ///
"""Takes one step. The gradient of the layer's factor is 2 and the rate 0.25, so it must go from 1 to 0.5."""

import sys

import numpy as np
import tensorflow as tf


class Scale(tf.keras.layers.Layer):
    def __init__(self):
        super().__init__()
        if "--add-weight" in sys.argv:
            self.factor = self.add_weight(name="factor", shape=(), initializer="ones")
        else:
            self.factor = tf.Variable(1.0)

    def call(self, inputs):
        return inputs * self.factor


# Beside a layer that does train, Keras has no reason to warn.
scale = Scale()
model = tf.keras.Sequential(
    [tf.keras.Input((1,)), tf.keras.layers.Dense(1, kernel_initializer="ones"), scale]
)
model.compile(tf.keras.optimizers.SGD(0.25), "mse")
model.fit(np.ones((4, 1), "float32"), np.zeros((4, 1), "float32"), verbose=0)
factor = float(scale.factor.numpy())

assert factor != 1, "fit left the variable of the layer as it was"
assert factor == 0.5, factor
