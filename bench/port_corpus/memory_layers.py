"""Trains keras-lmu's recurrent and feedforward layers for a few steps, from fixed weights."""

import keras
import numpy as np
from keras_lmu import LMU

keras.utils.set_random_seed(0)
generator = np.random.default_rng(0)
sequences = generator.normal(size=(32, 12, 3)).astype("float32")
targets = sequences[:, -4:, 0].sum(axis=1, keepdims=True)


def build(**options):
    inputs = keras.Input(shape=(12, 3))
    layer = LMU(2, 4, 6, keras.layers.Dense(5, activation="tanh"), **options)
    model = keras.Model(inputs, keras.layers.Dense(1)(layer(inputs)))
    # The two major versions of Keras draw other initial weights from one seed.
    for weight in sorted(model.trainable_weights, key=lambda weight: tuple(weight.shape)):
        weight.assign(generator.normal(scale=0.3, size=weight.shape).astype("float32"))
    return model


def train(name, model):
    model.compile(optimizer=keras.optimizers.SGD(0.02), loss="mse")
    history = model.fit(sequences, targets, batch_size=16, epochs=3, shuffle=False, verbose=0)
    print(name, "losses", history.history["loss"])
    print(name, "predictions", model.predict(sequences[:4], verbose=0).ravel())


train("recurrent", build(memory_to_memory=True))
train("feedforward", build())
# They draw other dropout masks too, so this model is not trained.
with_dropout = build(memory_to_memory=True, dropout=0.3)
print("predictions with dropout off", with_dropout.predict(sequences[:4], verbose=0).ravel())
