# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow==2.20.0"]
#
# [tool.uv]
# exclude-newer = "2026-01-01T00:00:00Z"
#
# [tool.repro]
# title = "TensorFlow trains somewhere else than on the GPU"
# signature = 'AssertionError: trained on'
# applies = { tensorflow = ">=2" }
# affected = { tensorflow = "<0" }
# timeout = 300
# memory = "1G"
# ///
"""Trains a small convolutional network with `fit`, which needs cuDNN, cuBLAS and, from 2.11, ptxas."""

import numpy as np
import tensorflow as tf

images = np.random.RandomState(0).rand(64, 8, 8, 1).astype("float32")
brightness = images.mean(axis=(1, 2))
layers = tf.keras.layers
model = tf.keras.Sequential(
    [layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(1, kernel_initializer="zeros")]
)
model.compile(optimizer=tf.keras.optimizers.Adam(0.003), loss="mse")
losses = model.fit(images, brightness, batch_size=64, epochs=40, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, f"the model did not learn: {losses}"

# Keras 3 wraps TensorFlow's variable, and Keras 2 is one.
weight = model.weights[0]
device = weight.device if isinstance(weight, tf.Variable) else weight.value.device
assert "GPU" in device, f"trained on {device}"
