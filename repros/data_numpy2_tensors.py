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
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.numpy1]
# summary = "Pin numpy<2."
# dependencies = ["numpy<2"]
#
# [tool.repro.uses]
# any = [
#     "ray.data.from_numpy*", "ray.data.read_numpy", "ray.data.read_images", "ray.data.range_tensor", ".TensorArray",
#     { name = "ray.data.*", possibly = true },
# ]
# check = "Whether a column of a dataset holds arrays, such as images or embeddings."
#
# [tool.repro.examples]
# start = 'import ray'
# meet = ['ray.data.read_images("photos")']
# may_meet = ['ray.data.read_csv("rows.csv").map(embed)']
# do_not_meet = ['ray.init()']
# ///
"""Makes the column that Ray Data uses for images and embeddings. This needs no cluster."""

import numpy as np
from ray.data.extensions import TensorArray

rows = [np.full((2, 3), value) for value in (1.0, 2.0)]
np.testing.assert_array_equal(TensorArray(rows).to_numpy(), np.stack(rows))
