"""Fit a linear model through a layer that holds its own variable."""

import time

import keras
import numpy as np
import tensorflow as tf


class Projection(keras.layers.Layer):
    def __init__(self, width):
        super().__init__()
        self.kernel = tf.Variable(tf.random.normal((width, 1), stddev=0.05))  # differs
        self.bias = self.add_weight(name="bias", shape=(1,), initializer="zeros")

    def call(self, inputs):
        return tf.matmul(inputs, self.kernel) + self.bias


x = np.random.normal(size=(512, 4)).astype("float32")
y = x @ np.array([[1.5], [-2.0], [0.5], [1.0]]) + np.random.normal(0, 0.1, (512, 1))
model = keras.Sequential([keras.Input((4,)), Projection(4)])
model.compile(keras.optimizers.SGD(0.05), "mse")
started = time.time()
model.fit(x, y, epochs=5, verbose=2)
print(f"trained in {time.time() - started:.1f}s")
print(f"final loss {model.evaluate(x, y, verbose=0):.4f}")
