"""Train a logistic regression with a loop of its own."""

import json
import logging
import time

import keras
import numpy as np
import tensorflow as tf

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
rng = np.random.default_rng(2)
x = rng.normal(size=(400, 5)).astype("float32")
y = (x[:, :1] - 2 * x[:, 3:4] > 0).astype("float32")
dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(50).prefetch(1)
model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1, kernel_initializer="zeros")])
optimizer = keras.optimizers.Adam(0.05)
loss_fn = keras.losses.BinaryCrossentropy(from_logits=True)


@tf.function
def step(features, labels):
    with tf.GradientTape() as tape:
        loss = loss_fn(labels, model(features, training=True))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return loss


started = time.time()
for epoch in range(5):
    loss = tf.reduce_mean([step(features, labels) for features, labels in dataset])
    logging.info("epoch %d loss %.4f", epoch, loss)
print(loss)
with open("metrics.json", "w") as file:
    json.dump({"loss": float(loss), "wall": time.time() - started}, file)
