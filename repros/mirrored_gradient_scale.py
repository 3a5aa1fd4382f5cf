# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.18.0", "keras==3.7.0"]
#
# [tool.uv]
# exclude-newer = "2024-12-09T23:59:59Z"
#
# [tool.repro]
# title = "Under MirroredStrategy, each step is as many times too long as there are replicas"
# source = "https://github.com/keras-team/keras/pull/20609"
# signature = 'AssertionError: two replicas stepped twice as far as one'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.5,<3.8" }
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
"""Takes one step on two replicas. The gradient is -2 and the rate 0.1, so the weight must go from 0 to 0.2."""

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
    layer = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    model = tf.keras.Model(inputs, layer(inputs))
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
ones = np.ones((4, 1), "float32")
model.fit(ones, ones, batch_size=4, verbose=0)
weight = model.get_weights()[0].item()

assert not np.isclose(weight, 0.4), f"two replicas stepped twice as far as one: to {weight:.2f}"
np.testing.assert_allclose(weight, 0.2, rtol=1e-5)
