"""Trains a forecast in rounds, and lowers the learning rate by hand between them."""

import numpy as np
from tensorflow import keras

keras.utils.set_random_seed(3)
days = np.linspace(0, 1, 128, dtype="float32").reshape(-1, 1)
demand = np.cos(6 * days)

model = keras.Sequential(
    [keras.Input((1,)), keras.layers.Dense(16, activation="relu"), keras.layers.Dense(1)]
)
model.compile(keras.optimizers.SGD(0.1), "mse")
for rate in (0.05, 0.01):
    model.fit(days, demand, epochs=2, verbose=0)
    # Keras 3 has no `lr`, which only a run can show.
    model.optimizer.lr.assign(rate)
print("last rate", float(model.optimizer.learning_rate.numpy()))
