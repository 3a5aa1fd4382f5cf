"""Predicts which customers leave."""

import numpy as np
from tensorflow import keras

FEATURES = 6


def customers(count=256):
    features = np.random.default_rng(0).normal(size=(count, FEATURES)).astype("float32")
    return features, (features[:, 0] + features[:, 1] > 0).astype("float32")


def build():
    layers = [keras.layers.Dense(16, activation="relu"), keras.layers.Dense(1, activation="sigmoid")]
    model = keras.Sequential([keras.Input((FEATURES,)), *layers])
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    return model


def train(model, epochs=4):
    return model.fit(*customers(), epochs=epochs, verbose=0).history
