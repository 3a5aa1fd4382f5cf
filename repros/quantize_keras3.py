# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.17.0", "tf-keras==2.17.0", "tensorflow-model-optimization==0.8.0"]
#
# [tool.uv]
# exclude-newer = "2024-07-26T23:59:59Z"
#
# [tool.repro]
# title = "The Model Optimization Toolkit cannot quantize a Keras 3 model"
# source = "https://github.com/tensorflow/model-optimization/issues/1140"
# signature = 'ValueError: `to_quantize` can only either be a keras Sequential or Functional model'
# applies = { tensorflow = ">=2.15", tensorflow-model-optimization = ">=0.7.5" }
# affected = { tensorflow = ">=2.16", tensorflow-model-optimization = ">=0.8" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras, set TF_USE_LEGACY_KERAS=1 before TensorFlow is imported, and take Keras from tensorflow.keras."
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.uses]
# all = { name = "tensorflow_model_optimization.quantization.keras.quantize_model", with."to_quantize|0".name = "keras.*" }
# # The library sets TF_USE_LEGACY_KERAS=1 as it loads, which can still switch a tf.keras that nothing has imported.
# any = [{ source = '(?m)^\s*(from (tensorflow\.)?keras|import keras)\b' }, { possibly = true }]
# check = "Whether the model that is quantized was made by Keras 3."
#
# [tool.repro.examples]
# start = 'import os, tensorflow_model_optimization as tfmot, tensorflow as tf'
# meet = ['from keras import Sequential; model = Sequential(layers); tfmot.quantization.keras.quantize_model(model)']
# may_meet = ['tfmot.quantization.keras.quantize_model(model)', 'tfmot.quantization.keras.quantize_model(tf.keras.Sequential(layers))']
# do_not_meet = [
#     'import tf_keras; tfmot.quantization.keras.quantize_model(tf_keras.Sequential(layers))',
#     'os.environ["TF_USE_LEGACY_KERAS"] = "1"; tfmot.quantization.keras.quantize_model(tf.keras.Sequential(layers))',
# ]
# ///
"""Prepares a model of one layer for quantization-aware training."""

from tensorflow.keras.layers import Dense, Input
from tensorflow.keras.models import Sequential
from tensorflow_model_optimization import quantization

quantized = quantization.keras.quantize_model(Sequential([Input((2,)), Dense(1, name="out")]))
assert quantized.layers[-1].name == "quant_out"
