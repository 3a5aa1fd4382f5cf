"""Trains one of mcfly's convolutional networks from fixed weights, at the learning rate in its argument."""

import sys

import numpy as np
from mcfly import train_models_on_samples
from mcfly.models import CNN

np.random.seed(0)
generator = np.random.default_rng(0)
series = generator.normal(size=(48, 10, 2)).astype("float32")
labels = np.eye(2, dtype="float32")[(series[:, :, 0].mean(axis=1) > 0).astype(int)]

settings = {
    "filters": [4],
    "fc_hidden_nodes": 6,
    "learning_rate": float(sys.argv[1]),
    "regularization_rate": 0.01,
}
model = CNN(series.shape, 2).create_model(**settings)
# The two major versions of Keras draw other initial weights from one seed.
for weight in model.trainable_weights:
    weight.assign(generator.normal(scale=0.3, size=weight.shape).astype("float32"))

histories, _, validation_losses = train_models_on_samples(
    series[:32],
    labels[:32],
    series[32:],
    labels[32:],
    [(model, settings, "CNN")],
    nr_epochs=4,
    subset_size=32,
    batch_size=32,
    early_stopping_patience=None,
    verbose=False,
)
print("losses", histories[0].history["loss"])
print("validation losses", validation_losses)
print("predictions", model.predict(series[32:36], verbose=0)[:, 0])
