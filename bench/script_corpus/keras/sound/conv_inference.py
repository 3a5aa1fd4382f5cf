"""Score images with fixed edge filters and measure the latency."""

import argparse
import time

import keras
import numpy as np


def build():
    sobel = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]], dtype="float32")
    images = keras.Input((28, 28, 1))
    edges = keras.layers.Conv2D(2, 3, use_bias=False, activation="relu", name="edges")
    pooled = keras.layers.GlobalAveragePooling2D()(edges(keras.layers.Rescaling(1 / 255)(images)))
    edges.set_weights([np.stack([sobel, sobel.T], axis=-1)[:, :, None, :]])
    return keras.Model(images, pooled)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200)
    args = parser.parse_args()
    model = build()
    model.summary()
    batch = np.random.default_rng(3).integers(0, 256, (args.images, 28, 28, 1)).astype("float32")
    tick = time.perf_counter()
    scores = model.predict(batch, batch_size=64)
    print(f"{1000 * (time.perf_counter() - tick) / args.images:.2f} ms per image")
    print(scores[:3])
    np.savetxt("scores.csv", scores, delimiter=",")
