# /// script
# requires-python = "==3.12.*"
# dependencies = ["ray[data]==2.53.0", "pandas==3.0.0"]
#
# [tool.uv]
# exclude-newer = "2026-03-01T23:59:59Z"
#
# [tool.repro]
# title = "Ray Data refers to a warning that pandas 3 removed"
# source = "https://github.com/ray-project/ray/issues/60402"
# signature = '''AttributeError: module 'pandas\.(errors|core\.common)' has no attribute 'SettingWithCopyWarning''''
# applies = { ray = ">=2.30" }
# affected = { ray = "<2.55", pandas = ">=3" }
# timeout = 180
# memory = "2G"
#
# [tool.repro.workarounds.pandas2]
# summary = "Pin pandas<3."
# dependencies = ["pandas<3"]
#
# [tool.repro.uses]
# all = [
#     { any = [
#         "ray.data.from_pandas*",
#         ".to_pandas",
#         { name = [".map_batches", ".iter_batches", ".take_batch", ".map_groups"], with.batch_format.text = "^pandas$" },
#         { possibly = true },
#     ] },
#     "ray.data.*",
# ]
# check = "Whether a dataset is made from a data frame, or is turned into one."
#
# [tool.repro.examples]
# start = 'import ray'
# meet = ['ray.data.from_pandas(frame)', 'ray.data.range(9).map_batches(f, batch_format="pandas")']
# may_meet = ['ray.data.range(9).map(f)']
# do_not_meet = ['table.to_pandas()']
# ///
"""Turns a data frame into a dataset, and counts it."""

import pandas as pd
import ray

ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=100 * 2**20)
assert ray.data.from_pandas(pd.DataFrame({"x": [1, 2, 3]})).count() == 3
