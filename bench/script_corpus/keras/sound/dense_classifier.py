"""Train a small classifier on two well separated clouds."""

import keras
import numpy as np
import tensorflow as tf

print("TensorFlow", tf.__version__, "Keras", keras.__version__)
rng = np.random.default_rng(0)
labels = rng.integers(0, 2, 640)
features = (rng.normal(size=(640, 6)) + 4 * labels[:, None] - 2).astype("float32")

model = keras.Sequential(
    [
        keras.Input((6,)),
        keras.layers.Dense(16, activation="relu"),
        keras.layers.Dense(2, activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.summary()
history = model.fit(features[:512], labels[:512], epochs=4, validation_split=0.25)
loss, accuracy = model.evaluate(features[512:], labels[512:])
print(f"test loss {loss:.4f}, test accuracy {accuracy:.2f}")
