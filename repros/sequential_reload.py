# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.4.0"]
#
# [tool.uv]
# exclude-newer = "2024-12-01T23:59:59Z"
#
# [tool.repro]
# title = "A Sequential that starts with a functional model does not load again after it is saved"
# source = "https://github.com/keras-team/keras/issues/19959"
# signature = '''AttributeError: Exception encountered when calling Flatten\.call\(\)\.\s+'list' object has no attribute .shape'''
# applies = { tensorflow = "*", keras = ">=3" }
# # The report is of 3.4. The same failure is in the releases before 3.3.
# affected = [{ keras = "<3.3" }, { keras = "==3.4.*" }]
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.functional]
# summary = "Build the outer model with the functional API too."
# args = ["--functional"]
#
# [tool.repro.uses]
# all = [
#     { any = ["keras.*load_model", { name = [".save", ".ModelCheckpoint"], possibly = true }] },
#     { any = [
#         { name = ["keras.Sequential", "keras.models.Sequential"], with."layers|0".item.name = ["keras.Model", "keras.models.Model", "keras.applications.*", "keras.*load_model"] },
#         { name = ".add", on = "keras.*Sequential", with.0.name = ["keras.Model", "keras.models.Model", "keras.applications.*", "keras.*load_model"] },
#     ] },
# ]
# check = "Whether a Sequential that holds another model is saved, and loaded again."
#
# [tool.repro.examples]
# start = 'import keras; base, head = keras.applications.VGG16(), keras.layers.Dense(1)'
# meet = ['keras.Sequential([base, head]).save("m.keras"); keras.models.load_model("m.keras")']
# may_meet = ['keras.Sequential([base, head]).save("m.keras")']
# do_not_meet = [
#     'keras.Sequential([base, head]).fit(x, y)',
#     'keras.Sequential([head]).save("m.keras"); keras.models.load_model("m.keras")',
# ]
# ///
"""Puts a new head on a base model, as transfer learning does, then saves the whole and loads it."""

import os
import sys
import tempfile
from importlib.util import find_spec

import numpy as np

if not find_spec("tensorflow"):
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
import keras

image = keras.Input((4, 4, 1))
base = keras.Model(image, keras.layers.Conv2D(2, 3)(image))
flatten, head = keras.layers.Flatten(), keras.layers.Dense(1)
if "--functional" in sys.argv:
    inputs = keras.Input((4, 4, 1))
    model = keras.Model(inputs, head(flatten(base(inputs))))
else:
    model = keras.Sequential([base, flatten, head])

batch = np.ones((2, 4, 4, 1), "float32")
expected = model.predict(batch, verbose=0)
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.keras")
    model.save(path)
    np.testing.assert_allclose(keras.models.load_model(path).predict(batch, verbose=0), expected)
