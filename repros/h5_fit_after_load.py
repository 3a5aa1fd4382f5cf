# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.6.0"]
#
# [tool.uv]
# exclude-newer = "2024-10-08T23:59:59Z"
#
# [tool.repro]
# title = "A compiled model that is loaded from .h5 cannot be trained further"
# source = "https://github.com/entbappy/End-to-End-Chest-Cancer-Classification-using-MLflow-DVC/issues/2"
# # In some releases, putting the variable into the first message raises the second.
# signature = ['ValueError: Unknown variable: <\w*Variable .*This optimizer can only be called for the variables it was originally built with', 'NotImplementedError: numpy\(\) is only available when eager execution is enabled']
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.compile-again]
# summary = "Load it with compile=False, and compile it with a new optimizer. The old optimizer's state is lost."
# args = ["--compile-again"]
#
# [tool.repro.uses]
# all = { name = [".fit", ".train_on_batch"], on = { name = "keras.*.load_model", with."filepath|0".text = '\.(h5|hdf5)$', unless.with."compile|2".text = "False" } }
# any = [
#     { all = { name = "keras.*.load_model", with."filepath|0".text = '\.(h5|hdf5)$' }, unless = { name = ".compile", on = "keras.*.load_model" } },
#     { possibly = true, all = { name = "keras.*.load_model", with."filepath|0".text = '\.(h5|hdf5)$', unless.with."compile|2".text = "False" } },
# ]
# check = "Whether a model from an .h5 file is trained without being compiled again."
#
# [tool.repro.examples]
# start = 'from keras.models import load_model'
# meet = ['model = load_model("m.h5"); model.fit(x, y)']
# may_meet = ['load_model(path).fit(x, y)', 'model = load_model("m.h5"); again and model.compile("sgd", "hinge"); model.fit(x, y)']
# do_not_meet = [
#     'load_model("m.h5").predict(x)',
#     'load_model("m.keras").fit(x, y)',
#     'model = load_model("m.h5", compile=False); model.compile("sgd", "hinge"); model.fit(x, y)',
#     'import keras; model = keras.Sequential(); model.fit(x, y); load_model("m.h5").predict(x)',
# ]
# ///
"""Trains a model, saves it in the old format, loads it with the same Keras, and trains on."""

import os
import sys
import tempfile

import numpy as np
import tensorflow as tf

keras = tf.keras
x, y = np.ones((4, 2), "float32"), np.array([[1, 0]] * 4, "float32")
inputs = keras.Input((2,))
model = keras.Model(inputs, keras.layers.Dense(2, activation="softmax", kernel_initializer="zeros")(inputs))
model.compile(keras.optimizers.SGD(0.1), "categorical_crossentropy")
model.fit(x, y, verbose=0)
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    loaded = keras.models.load_model(path, compile="--compile-again" not in sys.argv)
if "--compile-again" in sys.argv:
    loaded.compile(keras.optimizers.SGD(0.1), "categorical_crossentropy")
loaded.fit(x, y, verbose=0)
assert loaded.evaluate(x, y, verbose=0) < model.evaluate(x, y, verbose=0)
