# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.5.0"]
#
# [tool.uv]
# exclude-newer = "2024-09-24T23:59:59Z"
#
# [tool.repro]
# title = "In a functional model, fit overrides training=False and changes a base model's batch statistics"
# source = "https://github.com/keras-team/keras/issues/20285"
# signature = 'AssertionError: fit ran the base model in training mode'
# applies = { tensorflow = ">=2.12" }
# affected = { keras = ">=3,<3.16" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.freeze-normalization]
# summary = "Set trainable = False on each BatchNormalization layer of the base model. Its Dropout layers stay active."
# args = ["--freeze-normalization"]
#
# [tool.repro.uses]
# all = [
#     { any = [
#         # Before a Model is made, and after its Input.
#         { all = [
#             { source = '^[^#\n]*\btraining ?= ?False(?=(?:(?!\bdef |\bInput\()[\s\S]){0,3000}?\bModel\()' },
#             { source = '\bInput\((?:(?!\bdef |\bModel\()[\s\S]){0,3000}?\btraining ?= ?False' },
#         ] },
#         # Among the arguments of a Model.
#         { source = '^[^#\n]*\bModel\((?:[^()#\n]|\([^()\n]*\)|\()*\btraining ?= ?False' },
#     ] },
#     { name = ["keras.Model", "keras.models.Model"] },
#     ".fit",
# ]
# any = [
#     # A frozen BatchNormalization does not train, whatever it is told.
#     { any = [{ source = '^[^#\n]*\.trainable = True' }, { unless.source = '\btrainable ?= ?False' }], unless.source = 'isinstance\(.*BatchNormalization' },
#     { possibly = true },
# ]
# check = "Whether what is called with training=False has a Dropout, or a BatchNormalization that is not frozen."
#
# [tool.repro.examples]
# start = 'import keras; base = keras.applications.Xception(include_top=False); inputs = keras.Input((99, 99, 3))'
# meet = [
#     "x = base(inputs, training=False)\nkeras.Model(inputs, head(x)).fit(data)",
#     "base.trainable = False\nx = base(inputs, training=False)\nmodel = keras.Model(inputs, x)\nbase.trainable = True\nmodel.fit(data)",
#     "keras.Model(inputs, head(base(inputs, training=False))).fit(data)",
# ]
# may_meet = ["base.trainable = False\nx = base(inputs, training=False)\nkeras.Model(inputs, head(x)).fit(data)"]
# do_not_meet = [
#     "model = keras.Model(inputs, base(inputs))\nmodel.fit(data)\nscores = model(images, training=False)",
#     "x = base(inputs, training=False)\nkeras.Model(inputs, x).predict(data)",
#     "model.fit(data)\nkeras.Model(inputs, base(inputs))(images, training=False)",
#     "x = base(inputs)  # not training=False\nkeras.Model(inputs, x).fit(data)",
# ]
# ///
"""Fine-tunes a base model that was called with training=False, which has to keep its moving mean at 0."""

import sys

import numpy as np
import tensorflow as tf

keras = tf.keras
normalization = keras.layers.BatchNormalization(momentum=0.5)
features = keras.Input((1,))
base = keras.Model(features, normalization(features))
if "--freeze-normalization" in sys.argv:
    normalization.trainable = False

inputs = keras.Input((1,))
model = keras.Model(inputs, keras.layers.Dense(1)(base(inputs, training=False)))
model.compile("sgd", "mse")
tens = np.full((4, 1), 10, "float32")
model.fit(tens, tens, verbose=0)
mean = float(normalization.moving_mean.numpy()[0])

assert mean != 5, f"fit ran the base model in training mode: its moving mean went from 0 to {mean}"
assert mean == 0, mean
