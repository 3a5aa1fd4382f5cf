"""Fits umap's ParametricUMAP from fixed weights. The argument weights the global correlation loss."""

import sys

import keras
import numpy as np
from umap.parametric_umap import ParametricUMAP

keras.utils.set_random_seed(0)
generator = np.random.default_rng(0)
centres = generator.uniform(0.2, 0.8, size=(3, 6))
points = (np.repeat(centres, 16, axis=0) + generator.uniform(-0.1, 0.1, size=(48, 6))).astype("float32")


def network(inputs, outputs):
    layers = [keras.layers.Dense(8, activation="tanh"), keras.layers.Dense(outputs)]
    model = keras.Sequential([keras.Input(shape=(inputs,)), *layers])
    # The two major versions of Keras draw other initial weights from one seed.
    model.set_weights([generator.normal(scale=0.3, size=weight.shape) for weight in model.get_weights()])
    return model


embedder = ParametricUMAP(
    encoder=network(6, 2),
    decoder=network(2, 6),
    dims=(6,),
    parametric_reconstruction=True,
    autoencoder_loss=True,
    global_correlation_loss_weight=float(sys.argv[1]),
    n_neighbors=5,
    n_epochs=20,
    loss_report_frequency=2,
    random_state=0,
    keras_fit_kwargs={"verbose": 0},
)
embedding = embedder.fit_transform(points)
print("losses", embedder._history["loss"])
print("embedding", embedding[::16].ravel())
