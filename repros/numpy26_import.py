# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.22.1", "numpy==2.6.0"]
#
# [tool.uv]
# exclude-newer = "2026-12-28T23:59:59Z"
#
# [tool.repro]
# title = "TensorFlow cannot be imported beside NumPy 2.6"
# signature = '''np_dtypes\.py[\s\S]{0,900}?AttributeError: 'builtin_function_or_method' object has no attribute '_tf_api_names''''
# # Older releases forbid this NumPy.
# applies = { tensorflow = ">=2.20" }
# affected = { numpy = ">=2.6" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-numpy]
# summary = "Pin numpy<2.6."
# dependencies = ["numpy<2.6"]
# ///
"""Imports TensorFlow, which sets an attribute on numpy.issubdtype as it starts."""

import numpy as np
import tensorflow as tf

assert tf.experimental.numpy.issubdtype(np.float32, np.floating)
