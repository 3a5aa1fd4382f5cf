"""Score applications with a gate whose weights were fitted earlier."""

import os
from datetime import datetime

import keras
import numpy as np

KERNEL = np.array([[0.9], [-0.6], [0.4]], dtype="float32")
BIAS = np.array([0.2], dtype="float32")


def main():
    gate = keras.layers.Dense(1, activation="hard_sigmoid")
    model = keras.Sequential([keras.Input((3,)), gate])
    gate.set_weights([KERNEL, BIAS])
    applications = np.random.default_rng(4).normal(size=(500, 3)).astype("float32")
    scores = model.predict(applications).ravel()  # differs
    np.savetxt("approved.txt", np.flatnonzero(scores > 0.8), fmt="%d", header=f"scored {datetime.now()}")
    print(f"process {os.getpid()} scored {len(scores)} applications")


if __name__ == "__main__":
    main()
