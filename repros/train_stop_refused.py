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
# uses = ['\bRunConfig\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.train-v1]
# summary = "Set RAY_TRAIN_V2_ENABLED=0 before launch."
# env = { RAY_TRAIN_V2_ENABLED = "0" }
# ///
"""Configures a run to stop after two iterations. Ray 2.51 made Train V2 the default, which has no such option."""

from ray.train import RunConfig

config = RunConfig(stop={"training_iteration": 2})
assert config.stop == {"training_iteration": 2}
