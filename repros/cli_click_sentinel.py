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
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-click]
# summary = "Pin click<8.3."
# dependencies = ["click<8.3"]
#
# [tool.repro.uses]
# any = [
#     { source = '''["'!]ray["', ]+(start|stop|status|job|up|down|submit|exec|attach)\b''' },
#     "ray.scripts.*",
#     { name = "ray.init", with."address|0".text = "^auto$" },
#     { name = "ray.*", possibly = true },
# ]
# check = "Whether a shell script, a container or a cluster of yours runs the `ray` command."
#
# [tool.repro.examples]
# start = 'import ray, subprocess'
# meet = ['subprocess.run(["ray", "start", "--head"])', 'ray.init(address="auto")']
# may_meet = ['ray.init()']
# do_not_meet = ['array = [1]']
# ///
"""Runs `ray --version`, which starts no cluster."""

import subprocess
import sys

import ray

command = [sys.executable, "-m", "ray.scripts.scripts", "--version"]
assert ray.__version__ in subprocess.check_output(command, text=True)
