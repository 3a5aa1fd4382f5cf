"""Train batch by batch until the loss is low enough."""

import time

import keras
import numpy as np

x = np.random.default_rng(5).normal(size=(128, 2)).astype("float32")
y = x @ np.array([[3.0], [-2.0]], dtype="float32")
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer="zeros")])
model.compile(keras.optimizers.SGD(0.1), "mse")

started = time.time()
steps, loss = 0, float("inf")
while loss > 0.05 and steps < 100:
    loss = float(model.train_on_batch(x, y))  # differs
    steps += 1
print(f"stopped after {steps} steps at loss {loss:.4f} ({time.time() - started:.2f}s)")
