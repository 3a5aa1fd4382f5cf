# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorboard==2.20.0", "setuptools==82.0.1"]
#
# [tool.uv]
# exclude-newer = "2026-05-13T23:59:59Z"
#
# [tool.repro]
# title = "Beside setuptools 82, the tensorboard command fails as it starts"
# source = "https://github.com/tensorflow/tensorboard/issues/7107"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = '''tensorboard\W(default|data\Wserver_ingester)\.py[\s\S]{0,200}?ModuleNotFoundError: No module named 'pkg_resources''''
# applies = { tensorboard = ">=2.15" }
# affected = { tensorboard = "<2.21", setuptools = ">=82" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-setuptools]
# summary = "Pin setuptools<82."
# dependencies = ["setuptools<82"]
#
# [tool.repro.uses]
# any = [
#     { source = '''(?m)^[^#\n]*["'!%]tensorboard["', ]+--logdir''' },
#     "tensorboard.program.TensorBoard",
#     { name = ["keras.callbacks.TensorBoard", "tf_keras.callbacks.TensorBoard", "tensorflow.summary.*", ".SummaryWriter", "tensorboard.*"], possibly = true },
# ]
# check = "Whether you start TensorBoard from this environment. Writing its logs still works."
#
# [tool.repro.examples]
# start = 'import subprocess, tensorflow as tf'
# meet = ['subprocess.run(["tensorboard", "--logdir", "logs"])', 'from tensorboard import program; program.TensorBoard()']
# may_meet = ['tf.keras.callbacks.TensorBoard("logs")']
# do_not_meet = ['tf.keras.Sequential().fit(x, y)', 'print("done")  # "tensorboard --logdir logs" shows them']
# ///
"""Asks the command for its version, which starts no server."""

import subprocess
import sys

import tensorboard

command = [sys.executable, "-m", "tensorboard.main", "--version"]
assert tensorboard.__version__ in subprocess.check_output(command, text=True)
