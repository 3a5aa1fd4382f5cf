# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.1.1"]
#
# [tool.uv]
# exclude-newer = "2024-03-20T23:59:59Z"
#
# [tool.repro]
# title = "On Python 3.12, a Keras model cannot be written as a SavedModel"
# source = "https://github.com/tensorflow/tensorflow/issues/63548"
# signature = '''TypeError: this __dict__ descriptor does not support '_DictWrapper' objects'''
# applies = { tensorflow = ">=2.8" }
# # The fault is in wrapt's C extension, which the wheel of 1.15.0 for this Python lacks.
# affected = { python = ">=3.12", tensorflow = "<2.21", wrapt = "<2.2,!=1.15.0" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.pure-wrapt]
# summary = "Set WRAPT_DISABLE_EXTENSIONS=true before launch."
# env = { WRAPT_DISABLE_EXTENSIONS = "true" }
#
# [tool.repro.uses]
# all = [
#     { any = [
#         "tensorflow.saved_model.save", "*keras.export.ExportArchive", ".from_keras_model",
#         { name = ".export", on = "*keras.*" },
#         { name = ".save", on = "tf_keras.*", unless.with."filepath|0".text = '\.(keras|h5|hdf5)$' },
#     ] },
#     { any = ["keras.*", "tf_keras.*", { name = "tensorflow.saved_model.save", possibly = true }] },
# ]
# unless.sets = "WRAPT_DISABLE_EXTENSIONS=?*"
# check = "Whether a Keras model is written as a SavedModel here."
#
# [tool.repro.examples]
# start = 'import tensorflow as tf; model = tf.keras.Sequential()'
# meet = ['tf.saved_model.save(model, "serving")', 'model.export("serving")']
# may_meet = ['other.export("serving")']
# do_not_meet = [
#     'model.save("model.keras")',
#     'import os; os.environ["WRAPT_DISABLE_EXTENSIONS"] = "true"; model.export("serving")',
# ]
# ///
"""Writes a model for serving, loads it without Keras, and compares the two."""

import tempfile

import numpy as np
import tensorflow as tf

inputs = tf.keras.Input((3,), name="features")
model = tf.keras.Model(inputs, tf.keras.layers.Dense(1)(inputs))
batch = tf.ones((2, 3))
expected = model(batch)
with tempfile.TemporaryDirectory() as folder:
    tf.saved_model.save(model, folder)
    loaded = tf.saved_model.load(folder)
    (served,) = loaded.signatures["serving_default"](batch).values()
np.testing.assert_allclose(served, expected, atol=1e-5)
