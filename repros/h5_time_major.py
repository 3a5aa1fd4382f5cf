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
# signature = '''Unrecognized keyword arguments passed to (GRU|LSTM|SimpleRNN): \{'time_major': False(, 'implementation': 2)?\}'''
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.subclass]
# summary = "Load it within a keras.utils.custom_object_scope that has a subclass of the layer, which drops time_major and implementation. Early releases of Keras 3 also need keras.initializers.Orthogonal in that scope."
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
"""Loads a recurrent model that Keras 2 saved, and compares its output with the one that it gave then."""

import base64
import os
import sys
import tempfile
import zlib
from importlib.util import find_spec

import numpy as np

if find_spec("tensorflow"):
    import tensorflow as tf

    keras = tf.keras
else:
    os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    import keras

# Written by TensorFlow 2.15.1 with Keras 2.15.0, then compressed with zlib:
#     inputs = keras.Input((3, 2))
#     keras.Model(inputs, keras.layers.GRU(2)(inputs)).save("model.h5")
SAVED = """
eNrtW01MJEUUrmYYdhjBQBZcVlx3nODPgbDDLBsRXcC47LIJEcK6kSyZ9PbMFDPt9nSP1d38SCYSTxovm3gh2YsHD3hbDya6yQIHTbwaDxoT
DQcPmuzB464Hsaq6avqHnmEUjETqA9JT9V6/ev3qvVdVr4cPJi9dbo8/GQcEsRhoBh3Ai12G7WF/m9NvsqvEru+z60YT749SWg/r72DyExH/
jW/MTkyQxm4AVUWYgBgQOI6YnHh1hlzn/O4Avmny85WMPNTkJagWipbp8cvxfzhuJ/PXoF+3gUnmvo+DLuyVtyBSTHkRIlM1dNx/WpLonR1V
HWK+OGnxOLNE5Y2zzzEqL6vkbkE9v6+cuEdOk0+vdirHsUfO0BfUAqB6gbrylqOuvEid+N1pcdqJBuM39pR/3gSOd/ym+HrR4ucrIJteVb1s
W/IgsIyyrMFF7MP+yOb++kKD8TvZ7LSLLTx+i8zv23Cc9ABNWYFI1pUSNEHdOJGkaqx5ryc8cRhlscPbzXXjGzQc3y0N5R3QcN4hOl95bXpK
AuyGIB9GemDwwkDKfc44u1pQNw20oBlLbq6o5g+M1WROU0yTWjQ5kkhetvWchVVUtGR/IunkI9y/muQMdHoJzUKKqitZjfRayIa4i06Oidvz
QbFXiZtMEXJAbFaxckXZ8SKzqJQJ97xua1p/4nx/Ip3B3HlrhXYn8VMo1vk0kWCWFWSSzgVFM8nQSCkUYN7TwUdmDpqshPT1k49Zw9bzso4f
i2qewYxB7a/MXq9hDRwGNWwRpjWClo102YRv21DP0fGq+jOSpVjexyoYMvHAJQXlvdyUbcHWPF22jgzN22GpJSiXlLcM5ONSLSIojT8reKIX
FTLZRE1L0YuOjjkbIahbsp9uqoWSoeYJi21COasqpvuw2Lt1HPQqlq4qmvoORNRK2FdsapMkdf8BD92kBvVbWTOQYV3X1QUDlQL2NiGdXOIY
FapkQTUtiGCe3+1SuPoHU2YaWUWjEBIHBTzT+MPgQIrMQ6NqEXMdUKMbEBmmX5n6Y7JJwQy2piA2qhNaHjOFkqm6oRTqFKq1Ek5lQ2INTRoS
VtiIYVQ6YBghj4yyYZOOFLW4KyZIUUtlDZYwhbtsmrKbEHvygkW1JN7qzQMsevfkgPl5T4pI0d/VSiaTqWT6efJwU12QN0OYsGJBLmcwh6NS
YctcNR/z9TTqXac862vLPnn9RI31gJ/DTrrjnMN/cg5q2jli9RFnhW9l9LNhfK7RnQnG93A9usP4q1yefUWr2FsJCAgICAgICPwdXHt9+pJE
qxKsntfsrwME6yYC4ZDwjjusTjpzxmmvg8bqpBsJ4KnaCBz3Oil/G3e3N7xOWo3TQ8kDkarfTZ7254Eya9/u9etVTvv51ln7iyHnyuNh/YKf
b5u1d178f80frzcH7dUGltnzt9N6s1PHdgvO+9WbI4FzfbcnScT5+Zq1W/m5PObmEon+uPPB9ex4mtXjE43lp7t9Ij+J/LT3PexMYk9+ojUb
d310MH5I+5Rfz/jlBv1YoNY+JTwP9CSd9nBfY3kg9rx//gWOdx5gXw8Cc31+vmDJNqTkS8FLxjyeEw3mgd+f8eeBoB8L1MoDzvc6uOEk9iZd
avK/3+bHvmA7giOfcHYmzoJmNmOnYuDUu4wexTNE6E1NjsAYyxQRaYa9sk8FNFo+AufgSFWrm4P1+bn/PXy2Pl91fUwdD79a+/DnV7LXPt28
M/HE2FVjYOvjGyObX/4W3wI93937+ts3x7aXti+u/fjT/T+fezTa9Sg++ssn0bHyS61b6e7bo3983ju609419uChdvHB1J3R7z/6ahPd1za3
Nl7emn3vs82T0fyoiFwBAQEBAQGxr3T3lWtHcl/539nj7hG1R/h7khSrBxeBt/4Aav8/iICoP3jqD/w89sNQ0N/Y+euQxuX1suB7Dv//Xeyt
73cmxpiO42DoMTC0ywr5vL7faJzMDYs4ETh4nFQLdv9ynATf8x12nPwFHMRUlQ==
"""
OUTPUT_FOR_ONES = [0.342227, -0.300031]


class TolerantGRU(keras.layers.GRU):
    def __init__(self, *args, time_major=False, implementation=2, **kwargs):
        super().__init__(*args, **kwargs)


with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    with open(path, "wb") as file:
        file.write(zlib.decompress(base64.b64decode(SAVED)))
    layers = {"GRU": TolerantGRU} if "--subclass" in sys.argv else {}
    # Early Keras 3 does not know this initializer by name, and would stop there before it sees the key.
    with keras.utils.custom_object_scope({"Orthogonal": keras.initializers.Orthogonal, **layers}):
        loaded = keras.models.load_model(path)
output = loaded.predict(np.ones((1, 3, 2), "float32"), verbose=0)
np.testing.assert_allclose(output.ravel(), OUTPUT_FOR_ONES, atol=1e-5)
