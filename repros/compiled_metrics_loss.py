# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.5.0"]
#
# [tool.uv]
# exclude-newer = "2024-12-01T23:59:59Z"
#
# [tool.repro]
# title = "In Keras 3, a train_step that updates compiled_metrics reports the mean prediction as its loss"
# source = "https://github.com/keras-team/keras-io/pull/1630"
# signature = 'AssertionError: the mean prediction was reported as the loss'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.loss-apart]
# summary = "Loop over self.metrics, and give the one named \"loss\" update_state(loss), the others update_state(y, y_pred). The loop in Keras's own warning gives a wrong loss too."
# args = ["--loss-apart"]
#
# [tool.repro.uses]
# all = "keras.*"
# any = [
#     { all = [{ source = '^[^#\n]*\bself\.compiled_metrics\.update_state\(' }, { source = '\bin self\.metrics\b' }], unless = "keras.metrics.Mean" },
#     # A step that keeps its own mean of the loss may report that one.
#     { source = '^[^#\n]*\bself\.compiled_metrics\.update_state\(', possibly = true },
#     # The loop that Keras's warning suggests.
#     { source = '\bfor (\w+) in self\.metrics:\s+\1\.update_state\(\w+, \w+', possibly = true },
# ]
# check = "Whether the metric named \"loss\" is given labels and predictions here, and the step reports its result."
#
# [tool.repro.examples]
# start = 'import keras; keras.Sequential(); logs = {m.name: m.result() for m in self.metrics}'
# meet = ['self.compiled_metrics.update_state(y, y_pred)']
# may_meet = [
#     'keras.metrics.Mean("loss"); self.compiled_metrics.update_state(y, y_pred)',
#     'for metric in self.metrics: metric.update_state(y, y_pred)',
# ]
# do_not_meet = ['self.compute_metrics(x, y, y_pred, None)']
# ///
"""Trains for one step on a known loss. Keras 3 adds the predictions to its mean of the loss."""

import sys

import numpy as np
import tensorflow as tf


class Stepping(tf.keras.Sequential):
    def train_step(self, batch):
        x, y = batch
        y_pred = self(x, training=True)
        loss = self.compiled_loss(y, y_pred)
        if "--loss-apart" in sys.argv:
            for metric in self.metrics:
                if metric.name == "loss":
                    metric.update_state(loss)
                else:
                    metric.update_state(y, y_pred)
        else:
            self.compiled_metrics.update_state(y, y_pred)
        return {metric.name: metric.result() for metric in self.metrics}


model = Stepping([tf.keras.Input((1,)), tf.keras.layers.Dense(1, kernel_initializer="ones")])
model.compile("sgd", "mse")
ones = np.ones((4, 1), "float32")
# Each prediction is 2 and each label 5, so the loss is 9.
(loss,) = model.fit(2 * ones, 5 * ones, verbose=0).history["loss"]

assert loss != 2, "the mean prediction was reported as the loss"
assert loss == 9, loss
