# /// script
# requires-python = "==3.12.*"
# dependencies = ["ray[data]==2.53.0"]
#
# [tool.uv]
# exclude-newer = "2026-01-20T23:59:59Z"
#
# [tool.repro]
# title = "Ray Data applies a limit before a map_batches that drops rows"
# source = "https://github.com/ray-project/ray/pull/60448"
# signature = 'AssertionError: the limit ran before map_batches'
# applies = { ray = ">=2.30" }
# affected = { ray = ">=2.52,<2.54" }
# timeout = 180
# memory = "3G"
# # An older Ray Data does not work with pandas 3 (see data_pandas3).
# constraints = [{ when = { ray = "<2.55" }, require = ["pandas<3"] }]
#
# [tool.repro.workarounds.materialize]
# summary = "Call materialize() between the two."
# args = ["--materialize"]
#
# [tool.repro.uses]
# name = [".limit", ".take", ".take_batch", ".show"]
# on.name = ".map_batches"
# on.with."fn|0".any = [{ text = '\[[^\]]*([<>]|[=!]=|mask|keep)|\][^\]]*[<>][^\]]*\]|\.(query|dropna|drop_duplicates|filter)\(' }, { possibly = true }]
# check = "Whether the function of map_batches can return fewer rows than it is given."
#
# [tool.repro.examples]
# start = 'import ray; rows = ray.data.range(20)'
# meet = ['rows.map_batches(lambda batch: batch[batch["id"] >= 2]).limit(5)']
# may_meet = ['rows.map_batches(embed).limit(5)']
# do_not_meet = ['rows.map_batches(embed).take_all()', 'rows.map_batches(embed).materialize().limit(5)']
# ///
"""Drops the first two of twenty rows, and asks for five of the rest."""

import sys

import ray

ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=100 * 2**20)
rest = ray.data.range(20, override_num_blocks=1).map_batches(
    lambda batch: {"id": batch["id"][batch["id"] >= 2]}
)
if "--materialize" in sys.argv:
    rest = rest.materialize()
ids = [row["id"] for row in rest.limit(5).take_all()]

assert ids != [2, 3, 4], f"the limit ran before map_batches: {ids}"
assert ids == [2, 3, 4, 5, 6], ids
