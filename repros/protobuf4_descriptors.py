# /// script
# requires-python = "==3.9.*"
# dependencies = ["tensorflow-cpu==2.7.1", "protobuf==4.21.1"]
#
# [tool.uv]
# exclude-newer = "2022-06-01T23:59:59Z"
#
# [tool.repro]
# title = "TensorFlow before 2.12 cannot be imported beside protobuf 4"
# source = "https://github.com/tensorflow/tensorflow/issues/56266"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = 'tensorflow\Wcore\W[\s\S]{0,600}?TypeError: Descriptors cannot (not )?be created directly'
# applies = { tensorflow = ">=2.7" }
# # The last patches of 2.7 to 2.9, and 2.10 and 2.11, forbid the pair, and fail alike if it is forced.
# affected = { tensorflow = "<2.12", protobuf = ">=4" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.protobuf3]
# summary = "Pin protobuf<3.21."
# dependencies = ["protobuf<3.21"]
#
# [tool.repro.workarounds.pure-protobuf]
# summary = "Set PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python, which parses more slowly."
# env = { PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION = "python" }
# ///
"""Sends one of TensorFlow's messages through protobuf and back."""

import tensorflow as tf

feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[7]))
assert list(tf.train.Feature.FromString(feature.SerializeToString()).int64_list.value) == [7]
