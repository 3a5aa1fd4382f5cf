# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.1.1"]
#
# [tool.uv]
# exclude-newer = "2024-03-19T23:59:59Z"
#
# [tool.repro]
# title = "A model that was compiled with loss=\"mse\" does not load from .h5"
# source = "https://github.com/keras-team/keras/issues/19330"
# signature = ["TypeError: Could not locate function 'mse'", "Could not deserialize 'keras.metrics.mse'"]
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.0.2,<3.16" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.custom-objects]
# summary = "Load it within keras.utils.custom_object_scope({'mse': keras.losses.MeanSquaredError()})."
# args = ["--custom-objects"]
#
# [tool.repro.uses]
# all = { name = ".load_model", with."filepath|0".text = '\.(h5|hdf5)$', unless = [{ with.compile.text = "False" }, { with."custom_objects|1".key.text = "^(mse|mae)$" }] }
# any = [
#     { model = '\.(h5|hdf5)$', holds = '"mse"' },
#     { name = ".compile", with."loss|1".text = "^(mse|mae)$" },
#     { possibly = true, unless = [{ model = '\.(h5|hdf5)$' }, ".compile"] },
# ]
# unless = [{ agreed = '\.(h5|hdf5)$' }, { name = ".custom_object_scope", with.0.key.text = "^(mse|mae)$" }, { any = "tf_keras.*", unless = "keras.*" }]
# check = "Whether this loads an .h5 file of a model that was compiled with \"mse\". --model FILE tries it."
#
# [tool.repro.examples]
# start = 'from keras.models import load_model'
# meet = ['model.compile("sgd", "mse"); model.save("m.h5"); load_model("m.h5")']
# may_meet = ['load_model("m.h5")']
# do_not_meet = [
#     'load_model("m.keras")',
#     'load_model("m.h5", compile=False)',
#     'model.compile("sgd", "hinge"); model.save("m.h5"); load_model("m.h5")',
# ]
# ///
"""Saves a compiled model in the old format, and loads it with the same Keras."""

import os
import sys
import tempfile
from importlib.util import find_spec

import numpy as np

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras

inputs = keras.Input((2,))
model = keras.Model(inputs, keras.layers.Dense(1)(inputs))
model.compile("sgd", "mse")
batch = np.ones((2, 2), "float32")
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    known = {"mse": keras.losses.MeanSquaredError()} if "--custom-objects" in sys.argv else {}
    with keras.utils.custom_object_scope(known):
        loaded = keras.models.load_model(path)
np.testing.assert_allclose(loaded.predict(batch, verbose=0), model.predict(batch, verbose=0))
