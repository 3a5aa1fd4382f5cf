# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.18.0", "keras==3.8.0"]
#
# [tool.uv]
# exclude-newer = "2025-01-11T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3 cannot load a GRU or LSTM that Keras 2 saved as .h5"
# source = "https://github.com/keras-team/keras/issues/20750"
# signature = '''Unrecognized keyword arguments passed to (GRU|LSTM|SimpleRNN): \{'time_major': False\}'''
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.subclass]
# summary = "Load it within a keras.utils.custom_object_scope that has a subclass of the layer, which drops time_major."
# args = ["--subclass"]
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
# applies = { tensorflow = "*" }
#
# [tool.repro.uses]
# all = { name = ".load_model", with."filepath|0".text = '\.(h5|hdf5)$' }
# any = [
#     { model = '\.(h5|hdf5)$', holds = "time_major" },
#     { any = [".LSTM", ".GRU", ".SimpleRNN"], unless = [{ model = '\.(h5|hdf5)$' }, { name = ".save", with."filepath|0".text = '\.(h5|hdf5)$' }] },
#     { possibly = true, any = [".LSTM", ".GRU", ".SimpleRNN", { unless = ".compile" }], unless.model = '\.(h5|hdf5)$' },
# ]
# unless = [{ agreed = '\.(h5|hdf5)$' }, { source = 'def __init__\(.*\btime_major\b|pop\(.time_major' }, { any = "tf_keras.*", unless = "keras.*" }]
# check = "Whether this loads an .h5 file in which Keras 2 saved an LSTM or a GRU. --model FILE tries it."
#
# [tool.repro.examples]
# start = 'import keras'
# meet = ['keras.layers.LSTM(4); keras.models.load_model("old.h5")']
# may_meet = ['keras.models.load_model("old.h5")']
# do_not_meet = [
#     'keras.layers.LSTM(4); keras.models.load_model("m.keras")',
#     'model.compile(); model.save("m.h5"); keras.models.load_model("m.h5")',
# ]
# ///
"""Loads a recurrent model whose file has the key that Keras 2 writes for every such layer."""

import json
import os
import sys
import tempfile
from importlib.util import find_spec

import h5py
import numpy as np

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras


class TolerantGRU(keras.layers.GRU):
    def __init__(self, *args, time_major=False, **kwargs):
        super().__init__(*args, **kwargs)


inputs = keras.Input((3, 2))
model = keras.Model(inputs, keras.layers.GRU(2)(inputs))
batch = np.ones((1, 3, 2), "float32")
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        layer = config["config"]["layers"][-1]["config"]
        if "time_major" not in layer:
            # Only Keras 3 may get here, or the script would test a file that nobody has.
            assert hasattr(keras, "ops")
            layer["time_major"] = False
            file.attrs["model_config"] = json.dumps(config)
    layers = {"GRU": TolerantGRU} if "--subclass" in sys.argv else {}
    with keras.utils.custom_object_scope(layers):
        loaded = keras.models.load_model(path)
np.testing.assert_allclose(loaded.predict(batch, verbose=0), model.predict(batch, verbose=0), atol=1e-5)
