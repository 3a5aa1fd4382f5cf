# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.0.4"]
#
# [tool.uv]
# exclude-newer = "2024-03-11T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3 cannot load a functional model that Keras 2 saved as .keras"
# source = "https://github.com/keras-team/keras/issues/19089"
# signature = '''Could not deserialize class 'Functional' because its parent module '?keras\.src\.engine\.functional'? cannot be imported'''
# applies = { tensorflow = ">=2.13" }
# affected = { keras = ">=3" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.weights-only]
# summary = "Build the model in code, and give the file to its load_weights."
# args = ["--weights-only"]
#
# [tool.repro.uses]
# all = { name = ".load_model", with."filepath|0".text = '\.keras$' }
# any = [
#     { model = '\.keras$', holds = "keras.src.engine.functional" },
#     { possibly = true, any = ["keras.Model", "keras.models.Model", "keras.applications.*", { unless = ".compile" }], unless.model = '\.keras$' },
# ]
# unless = [{ agreed = '\.keras$' }, { any = "tf_keras.*", unless = "keras.*" }]
# check = "Whether this loads a .keras file in which Keras 2 saved a functional model. --model FILE tries it."
#
# [tool.repro.examples]
# start = 'import keras; from keras.models import load_model'
# may_meet = ['load_model("old.keras")', 'keras.Model(inputs, outputs).compile(); load_model("best.keras")']
# do_not_meet = [
#     'load_model("old.h5")',
#     'keras.Model(inputs, outputs).load_weights("old.keras")',
#     'model = keras.Sequential(); model.compile(); model.save("m.keras"); load_model("m.keras")',
# ]
# ///
"""Loads a file in the format that Keras 2.13 to 2.15 recommended, and compares the output with that of then."""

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
#     inputs = keras.Input((2,))
#     keras.Model(inputs, keras.layers.Dense(2)(inputs)).save("model.keras")
SAVED = """
eNrtWs1vE0cU37Xj1oEEOciSQ/mo2QscguUsooJILUZKICgFrBYkRLCcsT22t2x2o51ZNyGy4MAh3PgHuHNEXEAItT1WQqr6J0ScuMERVZXo
zOyMvTveDWkwtFL2yavZmfdm3sf89s2zveWF5EhW8eio8se+V3+VyB29xsm1DDFoAAwKPyHbWtduQQegagc6yLAtbSav6YXpU4WiNpXXiBSs
ItCBDTZe1L85Ma2f0M+UdH2Gfk5q3XJA1YtLT1efjygKvfaSkbptNY0WV7RsN1wT0pWYygJy6gVotQwLFpquVcdEPTCp2roJEKpaYJkJnw/y
2IpkfF0TAmRdyHjYAYYFakwHdlxIhkywRhwj/cVB/Zw3oPCiteLi7ylTUlgDuN6uGpRdRW2wQqUXLdc0p/J6hYYLr7ExrWnaAJ/U6XS0AhxE
B5vARNQiB7RaLJ5iQKj11p3WulQItgyEoQMbwipPzYDwFL2t2a5FBEkYmKcVssL2vZ2FFrEvPLINwQuJbJizrmVgaoJO7gHZtA7AHFMm2WXA
4ukiWK0ZAPVXIvZZ0CRxNbABTOM2iftMiAM+fogbF0zbsfE1y2jazrLkDoIs4DSE0cGlHGrXR9pxAzo2CurfWif3ngi4JnC4Vr7bzJ5QDouu
gdfCuXxNYgJiO4elJQcYW2Ku5hpmo+qLZ8QT0PXhs4ecAXQuLvrAW2Sf9W6lUulWpgSs+w+tLFuhQraLZSmhzpMJ90ZKJNv2ypfiXj55WKn9
3TpWOkSyKbkyNJvS7FP4GRqtNkaF9qn787Pnx/d8tYdNSKeVESbVp/ec6Hx/X/CXeKvydoO3jxJiXGW8ST4+wdeX5a7+MDdHpd9LJPRsprw2
rcS0G2l+7lyZttd5X+Dp90RQrkPOL9p6j1sfl6Ud6o3C73zS67dTfvwqkfiNKcavH78ij22kZLx5VB6S3h8vX5lVlUQvqx//UtLD+yujQbvy
yaCcjPfdRlF5QI7fh86xR2PxORbngX4eyPP2wWhQzldasj4rGX3P4+kh4TfjVX5KcWx7+H2cifEb47ePX3GulMfC67De+TGkc0zg991E8HzK
7+d1XjaIz9ejQTkZ7/E55u3g5D6eVzJxPRvTzuvZ65nPUc+qPX1vx4N6ZBzH9O/ygJxHP1QPrObieiDOA4P1wFL209YDUfjdFHpz28Pv5oGg
3THtbvwKPOVzQbkib6elc600pHPsWTa4rozjmKLyQMqLmSr6x7024Q2In4ej2iTZcSo5kf9aGeHfyHNpJXeH81Nkhyg/kfAWTHOEJNU/IzLH
6n8aj82bh7/tdN788t29q2ePPO78Kr43CZz9Nrn1/N7vhAdjbG2NMy+QqqoOGVenD4VXVBv/y7iUF9RENhn99oagu8zLwLsc8lT5bYz+1FtK
4N0M/8Sw/zj7Ey+nBv/xLC+kvvB2KKk8Ie2Lo7T3D7kyuMg=
"""
OUTPUT_FOR_ONES = [0.868562, -1.431325]

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.keras")
    with open(path, "wb") as file:
        file.write(zlib.decompress(base64.b64decode(SAVED)))
    if "--weights-only" in sys.argv:
        inputs = keras.Input((2,))
        model = keras.Model(inputs, keras.layers.Dense(2)(inputs))
        model.load_weights(path)
    else:
        model = keras.models.load_model(path)
output = model.predict(np.ones((1, 2), "float32"), verbose=0)
np.testing.assert_allclose(output.ravel(), OUTPUT_FOR_ONES, atol=1e-5)
