"""A training by `fit`, and then by a loop of its own."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
x = rng.normal(size=(8192, 32)).astype("float32")
y = (x[:, :4].sum(axis=1, keepdims=True) > 0).astype("float32")
model = tf.keras.Sequential(
    [tf.keras.Input((32,)), tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(1, "sigmoid")]
)
model.compile("adam", "binary_crossentropy")
model.fit(x, y, epochs=8, verbose=0)

optimizer = tf.keras.optimizers.SGD(0.01)
for step in range(400):
    rows = slice(step * 16, step * 16 + 16)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.keras.losses.binary_crossentropy(y[rows], model(x[rows])))
    gradients = tape.gradient(loss, model.trainable_weights)
    optimizer.apply_gradients(zip(gradients, model.trainable_weights, strict=True))
print("loss", model.evaluate(x, y, verbose=0))
