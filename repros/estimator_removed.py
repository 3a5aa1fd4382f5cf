# /// script
# requires-python = "==3.9.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.5.0"]
#
# [tool.uv]
# exclude-newer = "2024-09-24T23:59:59Z"
#
# [tool.repro]
# title = "tf.estimator is gone from TensorFlow 2.16"
# source = "https://github.com/tensorflow/tensorflow/issues/76349"
# signature = '''AttributeError: module 'tensorflow' has no attribute 'estimator''''
# applies = { tensorflow = ">=2" }
# affected = { tensorflow = ">=2.16" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.keras2]
# summary = "Stay below TensorFlow 2.16 until the code has moved to Keras."
# dependencies = ["tensorflow<2.16", "keras<3"]
# applies = { python = "<3.12" }
#
# [tool.repro.uses]
# name = ["tensorflow.estimator", "tensorflow.estimator.*", "tensorflow.compat.v*.estimator", "tensorflow.compat.v*.estimator.*"]
# check = "Whether the version check keeps this line from running."
#
# [tool.repro.examples]
# start = 'import tensorflow as tf'
# meet = ['tf.estimator.Estimator(model_fn)']
# may_meet = ['if tf.__version__ < "2.16": tf.estimator.Estimator(model_fn)']
# do_not_meet = ['search.estimator.fit(x, y)']
# ///
"""Predicts with the smallest possible Estimator."""

import tempfile

import tensorflow as tf


def doubling(features, mode):
    return tf.estimator.EstimatorSpec(mode, predictions=2 * features)


with tempfile.TemporaryDirectory() as folder:
    estimator = tf.estimator.Estimator(doubling, model_dir=folder)
    predictions = estimator.predict(lambda: tf.data.Dataset.range(3).batch(3))
    assert list(predictions) == [0, 2, 4]
