# /// script
# requires-python = "==3.12.*"
# dependencies = ["ray[train]==2.51.0"]
#
# [tool.uv]
# exclude-newer = "2025-10-30T23:59:59Z"
#
# [tool.repro]
# title = "From Ray 2.51, Ray Train's RunConfig refuses stop="
# source = "https://github.com/ray-project/ray/pull/57857"
# signature = 'DeprecationWarning: `RunConfig\(stop\)` is deprecated'
# applies = { ray = ">=2.7" }
# affected = { ray = ">=2.51" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.train-v1]
# summary = "Set RAY_TRAIN_V2_ENABLED=0 before launch."
# env = { RAY_TRAIN_V2_ENABLED = "0" }
#
# [tool.repro.uses]
# name = "ray.train.RunConfig"
# with.stop.unless = { text = "^None$", surely = true }
# unless.sets = "RAY_TRAIN_V2_ENABLED=0"
# check = "Whether these keywords include stop."
#
# [tool.repro.examples]
# start = 'import os; from ray import train, tune'
# meet = ['train.RunConfig(stop=limits)']
# may_meet = ['train.RunConfig(**settings)']
# do_not_meet = [
#     'train.RunConfig(name="run")',
#     'tune.RunConfig(stop=limits)',
#     'os.environ["RAY_TRAIN_V2_ENABLED"] = "0"; train.RunConfig(stop=limits)',
# ]
# ///
"""Configures a run to stop after two iterations. Ray 2.51 made Train V2 the default, which has no such option."""

from ray.train import RunConfig

config = RunConfig(stop={"training_iteration": 2})
assert config.stop == {"training_iteration": 2}
