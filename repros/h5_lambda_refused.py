# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "keras==3.11.3"]
#
# [tool.uv]
# exclude-newer = "2025-09-01T23:59:59Z"
#
# [tool.repro]
# title = "From Keras 3.11.3, an .h5 file with a Python lambda in a Lambda layer is refused"
# source = "https://github.com/keras-team/keras/pull/21602"
# signature = 'ValueError: Requested the deserialization of a `Lambda` layer'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3.11.3" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.trusted]
# summary = "If you trust the file, which can then run any code, pass safe_mode=False to load_model."
# args = ["--trusted"]
#
# [tool.repro.workarounds.weights-only]
# summary = "Build the model in code, and give the file to its load_weights."
# args = ["--weights-only"]
#
# [tool.repro.uses]
# all = { name = "keras.*.load_model", with."filepath|0".text = '\.(h5|hdf5)$', unless.with."safe_mode|3".text = "False" }
# any = [
#     { model = '\.(h5|hdf5)$', holds = '"__lambda__"' },
#     { model = '\.(h5|hdf5)$', holds = '"function_type": "lambda"' },
#     { all = { name = "keras.layers.Lambda", with."function|0".text = '^lambda\b' }, any = [{ unless.model = '\.(h5|hdf5)$' }, { possibly = true }] },
#     { possibly = true, unless = [{ model = '\.(h5|hdf5)$' }, ".compile"] },
# ]
# unless = [{ agreed = '\.(h5|hdf5)$' }, ".enable_unsafe_deserialization"]
# check = "Whether this loads an .h5 file of a model that has a Lambda layer. --model FILE tries it."
#
# [tool.repro.examples]
# start = 'import keras; from keras.layers import Lambda; from keras.models import load_model'
# meet = ['Lambda(lambda x: x / 255); load_model("m.h5")']
# may_meet = ['load_model("m.h5")']
# do_not_meet = [
#     'Lambda(lambda x: x / 255); load_model("m.h5", safe_mode=False)',
#     'Lambda(lambda x: x / 255); keras.config.enable_unsafe_deserialization(); load_model("m.h5")',
#     'Lambda(lambda x: x / 255); model.load_weights("m.h5")',
#     'model.compile(); model.save("m.h5"); load_model("m.h5")',
# ]
# ///
"""Saves a model that scales its input in a Lambda layer, and loads it with the same Keras.

The refusal is meant: it closes a hole by which a file could run code. It came in a patch release.
"""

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


def build():
    inputs = keras.Input((2,))
    scaled = keras.layers.Lambda(lambda x: x / 255)(inputs)
    return keras.Model(inputs, keras.layers.Dense(1)(scaled))


model = build()
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    if "--weights-only" in sys.argv:
        loaded = build()
        loaded.load_weights(path)
    elif "--trusted" in sys.argv:
        loaded = keras.models.load_model(path, safe_mode=False)
    else:
        loaded = keras.models.load_model(path)
batch = np.full((1, 2), 255, "float32")
np.testing.assert_allclose(loaded.predict(batch, verbose=0), model.predict(batch, verbose=0), atol=1e-5)
