# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.2.0"]
#
# [tool.uv]
# exclude-newer = "2024-04-09T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3 cannot load a depthwise or transposed convolution that Keras 2 saved as .h5"
# source = "https://github.com/keras-team/keras/issues/19441"
# signature = '''Unrecognized keyword arguments passed to (DepthwiseConv2D|Conv2DTranspose): \{'groups': 1\}'''
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# without.tensorflow = [{ keras = ">=3", jax = "*" }, { keras = ">=3", torch = "*" }]
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.subclass]
# summary = "Load it within a keras.utils.custom_object_scope that has a subclass of the layer, which drops groups."
# args = ["--subclass"]
#
# [tool.repro.uses]
# all = { name = ".load_model", with."filepath|0".text = '\.(h5|hdf5)$', unless.with."custom_objects|1".key.text = '^(DepthwiseConv\dD|Conv\dDTranspose)$' }
# any = [
#     { all = [{ model = '\.(h5|hdf5)$', holds = '"groups": 1' }, { model = '\.(h5|hdf5)$', holds = '"batch_input_shape"' }], any = [
#         { model = '\.(h5|hdf5)$', holds = '"class_name": "DepthwiseConv' },
#         { model = '\.(h5|hdf5)$', holds = 'DTranspose", "config"' },
#     ] },
#     { any = ["keras.layers.DepthwiseConv*D", "keras.layers.Conv*DTranspose", "keras.applications.*MobileNet*", "keras.applications.*EfficientNet*"], unless = [{ model = '\.(h5|hdf5)$' }, { name = ".save", with."filepath|0".text = '\.(h5|hdf5)$' }] },
#     { possibly = true, any = ["keras.layers.DepthwiseConv*D", "keras.layers.Conv*DTranspose", "keras.applications.*", { unless = ".compile" }], unless.model = '\.(h5|hdf5)$' },
# ]
# unless = [{ agreed = '\.(h5|hdf5)$' }, { name = ".custom_object_scope", with.0.key.text = '^(DepthwiseConv\dD|Conv\dDTranspose)$' }, { source = 'pop\(.groups|del \w+\[.groups.\]' }, { any = "tf_keras.*", unless = "keras.*" }]
# check = "Whether this loads an .h5 file in which Keras 2 saved a depthwise or transposed convolution, as in MobileNet, EfficientNet or a U-Net. --model FILE tries it."
#
# [tool.repro.examples]
# start = 'import keras; from keras.models import load_model'
# meet = ['keras.layers.Conv2DTranspose(8, 2); load_model("unet.h5")', 'keras.applications.MobileNetV2(); load_model("old.h5")']
# may_meet = ['load_model("old.h5")']
# do_not_meet = [
#     'keras.layers.DepthwiseConv2D(3); load_model("m.keras")',
#     'keras.layers.Conv2D(8, 3); model.compile(); model.save("m.h5"); load_model("m.h5")',
#     'load_model("old.h5", custom_objects={"DepthwiseConv2D": Tolerant})',
#     'keras.applications.MobileNetV2().load_weights("old.h5")',
# ]
# ///
"""Loads the layers of a MobileNet and a U-Net as Keras 2 saved them, and compares the output with that of then."""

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
#     inputs = keras.Input((2, 2, 2))
#     outputs = keras.layers.DepthwiseConv2D(2)(keras.layers.Conv2DTranspose(2, 1)(inputs))
#     keras.Model(inputs, outputs).save("model.h5")
SAVED = """
eNrtW89PG0cUnjXGOEAqkCoBTUOtJYccXDA/okZUEKpA4khRkzZUikqtzYDX9irLrrW7NhCEmko50BvqqYdKvbU58g+E9hT1yDFSLxxza3vr
jc7Mznh3hl3jACKQzhOSmZm3b9/MfN/bN2/t7/Ozty52ftAJsKTTIAl6QFj2qWxN8202/oh+KvRzk34+T7D+djLWT/t7qP1MG3/h/Jdzc7ix
L0jDEWogDaT8HyU/99l9/PmQhwP4I8HrLdtF3dRWdKNc8dwQLmeOeN9eilcR190gT+H7HngfofKx7kBXq+uOa9gW6h9QFHJlT8OHNMeTVAjM
CrE3Q/9PE3uLcOmxbhUPtdMZspPg/LpI7PjrsWRbJaMMiF+gqb0fOwJ7baQ/FcnfvZTf3gOt8Tf/4fH2Qcq7xd/G8yLF6yGk1seKmudAy63a
rs76i3rVq6wYrq75GqzfsKo1TxsFnl3VTL2OsM5HAIbX/ICvXwGMv6vUj27Ek35gwjXd0Sy4rLugKU8UpcGN8GdHiIcpeh1rtwvtZFO+g5b5
3kH62yL5uXWZfx7Hye2b9+4qgDkoxCckY8Oj14Zzfmxp3B+Jp1uu7ZRMe4VfBxI/kKyrSyZ0XbKi6mRGvVWzljwUGqGpZjOqH49Q/7rKFMi2
4TG09YYFF03c6zk1HXWRzXFRe0E0ewdv/108LJhdhN5SRfPR4VZgFWsvWDXTzGbG/L8CuqDorZERFU0EeuNj2IhbhY6LO0vQdPHdHVgu68VQ
B7s5xZ66EdGXxf8u2jWrqFloZsT5AlIUJ3ATo3l2nsE9ZnFEVsSsU9R0Sobp+YuHJq2ix5SF2OEaT8iCjGYzo3gdXM8xqJOsqwqLRcPCbqh1
aBpFbKsIPaiVbGcZesSrCrSQNVdDM/LIuGFCvMmaAz3Oftmxa1VsHnWoEAGhTvSwEdOwdEh2r4bIvWhAN5gP9dawDM9APjxBu4xXBUGlRqat
kqfucGjcJQvIrfBt03Zs7yvLwI4L6+vqZGMxLvAmOnrZcNFq6UV2NRvBfh3Tj691x3b5+ze/J509UqiZ0KF39SHs+xM5QlbX8NaiR6lN5IJL
8OMJJqMG7JqHMR0AgjnYDJ0HwL+wEOJGjvytbxQKUZyYZbHeJ0cMJ8QnwhtwQmABiwZnlAVvA3tHxVcsiMhuacs10zOqpkEuGc2GN/EMkDxw
JnJuHOD4CYbZEIXLKDZEsCZMi0KWPUyCp59IoUIhoGdYK8IFX31jI9nIE6LzqnZhXPQyFc53QvlXxyH5QTomr7hA230x9xvBiJrMNewOxOn5
nEaavnQJdsV5MrvddHwoTi/oEO5Az58pmdtLkSJFipTzJw8+vzerkCqEL5kkXwfI03ZFPudaqhOL63V4nRi0XCdOt1BnfZWR70lknTWos1I4
gL8vtVZnZbi7fqQ4kmzg7vcO3t42Tdx3L/F+bX4s6NH27gjvx8x1Xq9C25uT/HuFyqe83hZtb0+drzgirlc3rVz773X6gV/fDgrWh9WrWf02
ET5HpYMzW1+ofYHYULi6MvNrZtBvP8q09t4nNyTjkYxHB+PR0wyvJx6u6fH8mPEoyGv6B/m4IOJYSrSw72+whVNYPpNUuPVUhPiSEPrjxttQ
hMFjvZmPQJIipC8N+r6l4+1oB/F4IpFQ/DjiR6Q2ZfUKX6li8vAU8uVEIy6uZpvrN/JqVWIpLHvfXJ6q1//amX42f2Nwu/4b63/9xdOdH178
ufPrnZ93Xr58Nv1TzphOPSjt/PLP2s7mzHcv5MpJkSJFihQp71Je2d/0vHr0PHHzSvQJdPOMrUf097jyOd7bw87bW+PyvC3P2xH1vxFeL+77
lEc9bzfqVkL97qTrVkMhcON39+G6VReIr1v9S3nUP94aj15fkzySPAp4dJXxYjyOR3wFS6xf5d6ovhDUrXZzPC9FHEtpNb/g61ZiXBHrVYeN
Hz0f2brCR2Ymp1O3YnfNfdJcn+Hv1YTE0tvJW7fPdd4K6Hu3Cpe3gvjf90mRz9tQFGSofz4p4s2X+yd0X5Yfiu+T+d/RHcxbezM3qI8zYKIL
TOzTH8CwONAqT65OS55IOT5PdqdOhyfi9ylOmif/AdinTlY=
"""
OUTPUT_FOR_ONES = [0.248166, 0.06112]


def tolerant(layer):
    class Tolerant(layer):
        def __init__(self, *args, groups=1, **kwargs):
            super().__init__(*args, **kwargs)

    return Tolerant


names = ["DepthwiseConv2D", "Conv2DTranspose"] if "--subclass" in sys.argv else []
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    with open(path, "wb") as file:
        file.write(zlib.decompress(base64.b64decode(SAVED)))
    with keras.utils.custom_object_scope({name: tolerant(getattr(keras.layers, name)) for name in names}):
        loaded = keras.models.load_model(path)
output = loaded.predict(np.ones((1, 2, 2, 2), "float32"), verbose=0)
np.testing.assert_allclose(output.ravel(), OUTPUT_FOR_ONES, atol=1e-5)
