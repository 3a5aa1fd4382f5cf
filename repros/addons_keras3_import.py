# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "tensorflow-addons==0.23.0"]
#
# [tool.uv]
# exclude-newer = "2024-03-29T23:59:59Z"
#
# [tool.repro]
# title = "TensorFlow Addons cannot be imported beside Keras 3"
# source = "https://github.com/tensorflow/addons/issues/2865"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = '''tensorflow_addons\Wutils\W[\s\S]{0,600}?ModuleNotFoundError: No module named 'keras\.src\.engine''''
# applies = { tensorflow = ">=2.13", tensorflow-addons = ">=0.21" }
# affected = { keras = ">=3" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.keras2]
# summary = "Stay below TensorFlow 2.16 until the code no longer needs Addons."
# dependencies = ["tensorflow<2.16", "keras<3"]
# applies = { python = "<3.12" }
#
# [tool.repro.uses]
# name = ["tensorflow_addons", "tensorflow_addons.*"]
#
# [tool.repro.examples]
# meet = ['import tensorflow_addons as tfa; tfa.optimizers.AdamW(0.1)']
# do_not_meet = ['import tensorflow as tf; tf.keras.optimizers.AdamW(0.1)']
# ///
"""Calls one of the activations."""

import tensorflow as tf
import tensorflow_addons as tfa

assert tfa.activations.hardshrink(tf.constant([0.25, 2.0])).numpy().tolist() == [0, 2]
