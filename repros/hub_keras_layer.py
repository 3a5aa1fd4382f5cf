# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "tensorflow-hub==0.16.1"]
#
# [tool.uv]
# exclude-newer = "2024-04-10T23:59:59Z"
#
# [tool.repro]
# title = "A Keras 3 Sequential refuses TensorFlow Hub's KerasLayer"
# source = "https://github.com/tensorflow/tensorflow/issues/65419"
# signature = 'ValueError: Only instances of `keras\.Layer` can be added to a Sequential model\. Received: <tensorflow_hub\.'
# applies = { tensorflow = ">=2.15", tensorflow-hub = ">=0.16" }
# affected = { tensorflow = ">=2.16" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras, set TF_USE_LEGACY_KERAS=1, and take Keras from tf.keras."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.uses]
# all = [
#     { any = [
#         { name = ["keras.Sequential", "keras.models.Sequential"], with."layers|0".item.name = "tensorflow_hub.KerasLayer" },
#         { name = ".add", on.name = ["keras.Sequential", "keras.models.Sequential"], with."layer|0".name = "tensorflow_hub.KerasLayer" },
#         { name = "keras.*", possibly = true },
#     ] },
#     "tensorflow_hub.KerasLayer",
# ]
# check = "Whether a hub.KerasLayer is a layer of a Keras 3 model."
#
# [tool.repro.examples]
# start = 'import os, tensorflow as tf, tensorflow_hub as hub'
# meet = [
#     'tf.keras.Sequential([hub.KerasLayer(url), tf.keras.layers.Dense(1)])',
#     'layer = hub.KerasLayer(url); model = tf.keras.models.Sequential(); model.add(layer)',
# ]
# may_meet = ['tf.keras.Sequential([tf.keras.layers.Lambda(hub.KerasLayer(url))])']
# do_not_meet = [
#     'hub.KerasLayer(url)(images)',
#     'tf.keras.Sequential([tf.keras.layers.Dense(1)]).predict(hub.load(url)(texts))',
#     'import tf_keras; tf_keras.Sequential([hub.KerasLayer(url)])',
#     'os.environ["TF_USE_LEGACY_KERAS"] = "1"; tf.keras.Sequential([hub.KerasLayer(url)])',
# ]
# ///
"""Puts a Hub layer in a model. A function stands in for the module that is usually downloaded."""

import numpy as np
import tensorflow as tf
import tensorflow_hub as hub

model = tf.keras.Sequential([tf.keras.Input((2,)), hub.KerasLayer(tf.function(lambda x: 2 * x))])
np.testing.assert_array_equal(model(tf.constant([[1.0, 2.0]])), [[2, 4]])
