# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.1", "keras==3.9.0"]
#
# [tool.uv]
# exclude-newer = "2025-03-18T23:59:59Z"
#
# [tool.repro]
# title = "Under MirroredStrategy, the loss that fit reports turns to NaN in a long epoch"
# source = "https://github.com/keras-team/keras/issues/21061"
# signature = 'AssertionError: the mirrored loss is not finite'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.7,<3.10" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.uses]
# any = [".MirroredStrategy", ".MultiWorkerMirroredStrategy", ".TPUStrategy"]
# unless = [
#     { any = "tf_keras.*", unless = "keras.*" },
#     { all = "tensorflow.GradientTape", unless = { name = ".fit", with."x|0" = {} } },
# ]
#
# [tool.repro.examples]
# start = 'import tensorflow as tf'
# meet = ['with tf.distribute.MirroredStrategy().scope(): model.fit(data)']
# do_not_meet = [
#     'model.fit(data)  # no MirroredStrategy yet',
#     'import tf_keras; tf.distribute.MirroredStrategy(); tf_keras.Model().fit(data)',
# ]
# ///
"""Runs 200 steps on two replicas with a learning rate of 0, so the loss must stay 1."""

import sys

import numpy as np
import tensorflow as tf

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
if strategy.num_replicas_in_sync != 2:
    sys.exit(77)

with strategy.scope():
    inputs = tf.keras.Input((1,))
    model = tf.keras.Model(inputs, tf.keras.layers.Dense(1, kernel_initializer="zeros")(inputs))
    model.compile(tf.keras.optimizers.SGD(0.0), "mse")
ones = np.ones((800, 1), "float32")
(loss,) = model.fit(ones, ones, batch_size=4, verbose=0).history["loss"]

assert np.isfinite(loss), f"the mirrored loss is not finite: {loss}"
np.testing.assert_allclose(loss, 1, rtol=1e-4)
