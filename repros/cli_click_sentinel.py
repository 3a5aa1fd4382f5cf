# /// script
# requires-python = "==3.10.*"
# dependencies = ["ray==2.51.1", "click==8.3.1"]
#
# [tool.uv]
# exclude-newer = "2025-11-16T23:59:59Z"
#
# [tool.repro]
# title = "Beside click 8.3, every ray command fails as it starts"
# source = "https://github.com/ray-project/ray/issues/56747"
# signature = 'ValueError: <object object at 0x[0-9a-f]+> is not a valid Sentinel'
# applies = { ray = ">=2.7" }
# # Ray 2.52 forbids the pair, and fails alike if it is forced.
# affected = { python = "<3.11", ray = "<2.53", click = ">=8.3" }
# uses = ['\bray\b']
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-click]
# summary = "Pin click<8.3."
# dependencies = ["click<8.3"]
# ///
"""Runs `ray --version`, which starts no cluster."""

import subprocess
import sys

import ray

command = [sys.executable, "-m", "ray.scripts.scripts", "--version"]
assert ray.__version__ in subprocess.check_output(command, text=True)
