# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.0.2"]
#
# [tool.uv]
# exclude-newer = "2024-09-03T23:59:59Z"
#
# [tool.repro]
# title = "With steps_per_epoch, Keras 3 does not restart a Sequence, and cuts epochs short"
# source = "https://github.com/keras-team/keras/issues/19037"
# signature = 'AssertionError: fit skipped steps'
# applies = { tensorflow = ">=2.12" }
# affected = { keras = ">=3" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.whole-epochs]
# summary = "Leave steps_per_epoch out, and let the Sequence's __len__ give the number of steps."
# args = ["--whole-epochs"]
#
# [tool.repro.uses]
# check = "Whether fit is given a Sequence or a PyDataset. Steps that equal its length are safe from Keras 3.7."
# # Steps that are the Sequence's length may be safe.
# any = [{ unless.source = 'steps_per_epoch ?= ?len\([\w.]+\)\s*(?:[,)]|$)' }, { possibly = true }]
# unless = { any = "tf_keras.*", unless = "keras.*" }
#
# [[tool.repro.uses.all]]
# name = ".fit"
# with.steps_per_epoch.unless = { text = "^None$", surely = true }
# with."epochs|3".unless = { text = "^1$", surely = true }
# with."x|0".any = [
#     { name = [".flow", ".flow_from_directory", ".flow_from_dataframe", ".TimeseriesGenerator"] },
#     # An instance of one of the team's own classes.
#     { unless = ["*", ".repeat", { is = "dict" }, { is = "list" }] },
# ]
#
# [[tool.repro.uses.all]]
# any = ["keras.*.Sequence", "keras.*.PyDataset", "keras.*.ImageDataGenerator", "keras.*.TimeseriesGenerator"]
#
# [tool.repro.examples]
# start = "from tensorflow import keras\nclass Batches(keras.utils.Sequence): pass"
# meet = [
#     'model.fit(Batches(), steps_per_epoch=rows // 32, epochs=9)',
#     'images = keras.preprocessing.image.ImageDataGenerator().flow(x, y); model.fit(images, steps_per_epoch=100, epochs=n)',
# ]
# may_meet = ['model.fit(data, steps_per_epoch=100, epochs=9)', 'data = Batches(); model.fit(data, steps_per_epoch=len(data), epochs=9)']
# do_not_meet = [
#     'model.fit(Batches(), epochs=9)',
#     'model.fit(Batches(), steps_per_epoch=None, epochs=9)',
#     'model.fit(Batches(), steps_per_epoch=100)',
#     'model.fit(data.repeat(), steps_per_epoch=100, epochs=9)',
# ]
# ///
"""Four epochs of three steps are twelve updates. The Sequence has one batch more than an epoch takes."""

import sys

import numpy as np
import tensorflow as tf

WHOLE_EPOCHS = "--whole-epochs" in sys.argv


class Batches(tf.keras.utils.Sequence):
    def __len__(self):
        return 3 if WHOLE_EPOCHS else 4

    def __getitem__(self, index):
        return np.ones((2, 1), "float32"), np.ones((2, 1), "float32")


model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(Batches(), steps_per_epoch=None if WHOLE_EPOCHS else 3, epochs=4, verbose=0)
updates = int(model.optimizer.iterations.numpy())

assert not 3 < updates < 12, f"fit skipped steps: {updates} updates instead of 12"
assert updates == 12, updates
