# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "tensorflow-probability[tf]==0.24.0"]
#
# [tool.uv]
# exclude-newer = "2024-06-21T23:59:59Z"
#
# [tool.repro]
# title = "A Keras 3 Sequential refuses the layers of TensorFlow Probability"
# source = "https://github.com/keras-team/keras/issues/19894"
# signature = 'ValueError: Only instances of `keras\.Layer` can be added to a Sequential model\. Received: <tensorflow_probability\.'
# applies = { tensorflow = ">=2.15", tensorflow-probability = ">=0.23" }
# # Before 0.24, it cannot even be imported beside Keras 3.
# affected = { tensorflow = ">=2.16", tensorflow-probability = ">=0.24" }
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
#         { name = ["keras.Sequential", "keras.models.Sequential"], with."layers|0".item.name = "tensorflow_probability.layers.*" },
#         { name = ".add", on.name = ["keras.Sequential", "keras.models.Sequential"], with."layer|0".name = "tensorflow_probability.layers.*" },
#         { name = "keras.*", possibly = true },
#     ] },
#     "tensorflow_probability.layers.*",
# ]
# check = "Whether one of tfp.layers is a layer of a Keras 3 model."
#
# [tool.repro.examples]
# start = 'import os, tensorflow as tf, tensorflow_probability as tfp'
# meet = [
#     'tf.keras.Sequential([tf.keras.layers.Dense(2), tfp.layers.IndependentNormal(1)])',
#     'tfpl = tfp.layers; model = tf.keras.Sequential(); model.add(tfpl.DenseFlipout(1))',
# ]
# may_meet = ['tfp.layers.DenseFlipout(1)(tf.keras.Input((2,)))']
# do_not_meet = [
#     'tfp.distributions.Normal(tf.keras.Sequential()(x), 1.0)',
#     'import tf_keras; tf_keras.Sequential([tfp.layers.DenseFlipout(1)])',
#     'os.environ["TF_USE_LEGACY_KERAS"] = "1"; tf.keras.Sequential([tfp.layers.DenseFlipout(1)])',
# ]
# ///
"""Builds a model whose output is a normal distribution around its input."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

normal = tfp.layers.DistributionLambda(lambda mean: tfp.distributions.Normal(mean, 1.0))
model = tf.keras.Sequential([tf.keras.Input((1,)), normal])
np.testing.assert_array_equal(model(tf.constant([[3.0]])).mean(), [[3]])
