# /// script
# requires-python = "==3.7.*"
# dependencies = ["tensorflow==1.14.0"]
#
# [tool.uv]
# exclude-newer = "2020-08-15T23:59:59Z"
#
# [tool.repro]
# title = "tf.config.list_physical_devices is missing before TensorFlow 2.1"
# source = "https://github.com/ray-project/ray/issues/9631"
# signature = "AttributeError: module 'tensorflow[\\w.]*\\.config' has no attribute 'list_physical_devices'"
# applies = { tensorflow = ">=1.14" }
# affected = { tensorflow = "<2.1" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.experimental-call]
# summary = "Call tf.config.experimental.list_physical_devices."
# args = ["--experimental"]
#
# [tool.repro.uses]
# name = "tensorflow.config.list_physical_devices"
#
# [tool.repro.examples]
# start = 'import tensorflow as tf'
# meet = ['tf.config.list_physical_devices("GPU")']
# do_not_meet = ['tf.config.experimental.list_physical_devices("GPU")']
# ///
"""Asks TensorFlow for its devices in the way that its current guides do."""

import sys

import tensorflow as tf

config = tf.config.experimental if "--experimental" in sys.argv else tf.config
devices = config.list_physical_devices("CPU")
assert [device.device_type for device in devices] == ["CPU"], devices
