# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "tf2onnx==1.16.1"]
#
# [tool.uv]
# exclude-newer = "2024-03-20T23:59:59Z"
#
# [tool.repro]
# title = "tf2onnx cannot convert a Keras 3 Sequential"
# source = "https://github.com/onnx/tensorflow-onnx/issues/2348"
# # Other code fails with the same words, so a frame of this library has to come shortly before them.
# signature = '''tf2onnx\Wconvert[\s\S]{0,600}?AttributeError: 'Sequential' object has no attribute 'output_names''''
# # tf2onnx 1.17 gets further, and fails with a KeyError, which is another bug.
# applies = { tensorflow = ">=2.15", tf2onnx = ">=1.16,<1.17" }
# affected = { tensorflow = ">=2.16" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.output-names]
# summary = "Set model.output_names = ['output'] first, and pass input_signature."
# args = ["--output-names"]
#
# [tool.repro.workarounds.from-function]
# summary = "Wrap the model in a tf.function, and convert that with tf2onnx.convert.from_function."
# args = ["--from-function"]
#
# [tool.repro.uses]
# all = { name = "tf2onnx.convert.from_keras", with."model|0".name = ["keras.Sequential", "keras.models.Sequential"] }
# unless = { source = '\.output_names\s*=[^=]' }
# check = "Whether the model that is converted is a Sequential."
#
# [tool.repro.examples]
# start = 'import tensorflow as tf, tf2onnx'
# meet = ['model = tf.keras.Sequential(layers); tf2onnx.convert.from_keras(model)']
# may_meet = ['tf2onnx.convert.from_keras(model)']
# do_not_meet = [
#     'tf2onnx.convert.from_keras(tf.keras.Model(inputs, outputs), signature)',
#     'model = tf.keras.Sequential(layers); model.output_names = ["y"]; tf2onnx.convert.from_keras(model, signature)',
#     'tf2onnx.convert.from_function(tf.function(tf.keras.Sequential(layers)), signature)',
# ]
# ///
"""Converts a model of one layer to ONNX, and looks for its product in the graph."""

import sys

import tensorflow as tf
import tf2onnx

model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(3, use_bias=False)])
signature = [tf.TensorSpec((None, 2), tf.float32, name="x")]
if "--output-names" in sys.argv:
    model.output_names = ["output"]
if "--from-function" in sys.argv:
    converted, _ = tf2onnx.convert.from_function(tf.function(lambda x: model(x)), signature)
else:
    converted, _ = tf2onnx.convert.from_keras(model, signature)
assert "MatMul" in [node.op_type for node in converted.graph.node]
