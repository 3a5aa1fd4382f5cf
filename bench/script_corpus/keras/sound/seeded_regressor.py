"""Fit a seeded linear model, logging each epoch."""

import time

import keras
import numpy as np


class EpochTimer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.began = time.time()

    def on_epoch_end(self, epoch, logs=None):
        print(f"epoch {epoch}: loss {logs['loss']:.4f} in {time.time() - self.began:.2f}s")


def main():
    keras.utils.set_random_seed(7)
    x = np.random.normal(size=(512, 3)).astype("float32")
    y = x @ np.array([[2.0], [-1.0], [0.5]]) + 3 + np.random.normal(0, 0.1, (512, 1))
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    model.fit(x, y, epochs=8, verbose=0, callbacks=[EpochTimer(), keras.callbacks.CSVLogger("training.csv")])
    kernel, bias = model.get_weights()
    print("kernel", kernel.ravel().round(1), "bias", bias.round(1))


if __name__ == "__main__":
    main()
