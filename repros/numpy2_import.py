# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.10.1", "numpy==2.2.1"]
#
# [tool.uv]
# exclude-newer = "2025-01-16T23:59:59Z"
#
# [tool.repro]
# title = "TensorFlow before 2.18 cannot be imported beside NumPy 2"
# source = "https://github.com/tensorflow/tensorflow/issues/90245"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = '(tensorflow\Wpython|ml_dtypes)\W[\s\S]{0,600}?AttributeError: _ARRAY_API not found'
# applies = { tensorflow = ">=2.8" }
# # 2.14.1 to 2.17 forbid the pair, which pip installs all the same when NumPy is upgraded alone.
# affected = { tensorflow = "<2.18", numpy = ">=2" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.numpy1]
# summary = "Pin numpy<2."
# dependencies = ["numpy<2"]
# ///
"""Hands TensorFlow an array."""

import numpy as np
import tensorflow as tf

assert tf.reduce_sum(np.arange(4)).numpy() == 6
