# /// script
# requires-python = "==3.11.*"
# dependencies = ["ray[data]==2.36.0", "numpy==2.1.1"]
#
# [tool.uv]
# exclude-newer = "2024-09-17T23:59:59Z"
#
# [tool.repro]
# title = "Beside NumPy 2, Ray Data cannot make a column of arrays"
# source = "https://github.com/ray-project/ray/issues/47711"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = '''\bray\W(air|data)\W[\s\S]{0,600}?AttributeError: module 'numpy' has no attribute 'VisibleDeprecationWarning.'''
# applies = { ray = ">=2.30" }
# affected = { ray = "<2.41", numpy = ">=2" }
# uses = ['\bray\.data\b', '\bfrom ray import .*\bdata\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.numpy1]
# summary = "Pin numpy<2."
# dependencies = ["numpy<2"]
# ///
"""Makes the column that Ray Data uses for images and embeddings. This needs no cluster."""

import numpy as np
from ray.data.extensions import TensorArray

rows = [np.full((2, 3), value) for value in (1.0, 2.0)]
np.testing.assert_array_equal(TensorArray(rows).to_numpy(), np.stack(rows))
