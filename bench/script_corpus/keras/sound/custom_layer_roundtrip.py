"""Train a model with a custom layer, then save and reload it."""

import os
import tempfile

import keras
import numpy as np


class Affine(keras.layers.Layer):
    def build(self, input_shape):
        self.gain = self.add_weight(name="gain", shape=(input_shape[-1],), initializer="ones")
        self.shift = self.add_weight(name="shift", shape=(input_shape[-1],), initializer="zeros")

    def call(self, inputs):
        return inputs * self.gain + self.shift


x = np.random.default_rng(1).normal(size=(256, 4)).astype("float32")
inputs = keras.Input((4,))
model = keras.Model(inputs, Affine()(inputs))
model.compile(keras.optimizers.SGD(0.2), "mse")
history = model.fit(x, 3 * x - 1, epochs=5, shuffle=False, verbose=2)
print(history)

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "affine.keras")
    model.save(path)
    print("saved to", path)
    restored = keras.models.load_model(path, custom_objects={"Affine": Affine})
predictions = restored.predict(x)
print("same after reload:", np.allclose(predictions, model.predict(x, verbose=0)))
np.save("predictions.npy", predictions)
