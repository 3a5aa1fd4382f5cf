# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "tf-keras==2.16.0", "transformers==4.38.2"]
#
# [tool.uv]
# exclude-newer = "2024-03-15T23:59:59Z"
#
# [tool.repro]
# title = "Beside tf-keras, a model from transformers refuses an optimizer from Keras"
# source = "https://github.com/keras-team/keras/issues/19262"
# # Other models fail with the same words, so a frame of this library has to come shortly before them.
# signature = 'transformers\Wmodeling_tf_utils[\s\S]{0,1200}?ValueError: Could not interpret optimizer identifier: <keras\.src\.optimizers\.'
# # transformers 5 has no TensorFlow models. Without tf-keras, they cannot be imported beside Keras 3.
# applies = { tensorflow = ">=2.15", transformers = ">=4.37,<5", tf-keras = "*" }
# affected = { transformers = ">=4.38" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Set TF_USE_LEGACY_KERAS=1 before TensorFlow is imported, and take the optimizer from tensorflow.keras."
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.workarounds.tf-keras-optimizer]
# summary = "Take the optimizer from tf_keras.optimizers."
# args = ["--tf-keras-optimizer"]
#
# [tool.repro.uses]
# all = [{ name = ".compile", on.name = "transformers.TF*", with."optimizer|0".name = "keras.optimizers.*" }, "transformers.TF*"]
# # The library sets TF_USE_LEGACY_KERAS=1 as it loads, which can still switch a tf.keras that nothing has imported.
# any = [{ source = '(?m)^\s*(from (tensorflow\.)?keras|import keras)\b' }, { possibly = true }]
# check = "Whether a model from transformers is compiled with an optimizer that is not from tf-keras."
#
# [tool.repro.examples]
# start = 'import os, tensorflow as tf; from transformers import TFAutoModel'
# meet = ['from tensorflow.keras.optimizers import Adam; model = TFAutoModel.from_pretrained(name); model.compile(optimizer=Adam(3e-5))']
# may_meet = ['TFAutoModel.from_pretrained(name).compile(tf.keras.optimizers.Adam())']
# do_not_meet = [
#     'TFAutoModel.from_pretrained(name).compile(optimizer="adam")',
#     'import tf_keras; TFAutoModel.from_pretrained(name).compile(tf_keras.optimizers.Adam())',
#     'os.environ["TF_USE_LEGACY_KERAS"] = "1"; TFAutoModel.from_pretrained(name).compile(tf.keras.optimizers.Adam())',
# ]
# ///
"""Compiles a tiny BERT with random weights."""

import sys

from tensorflow.keras.optimizers import Adam
from transformers import BertConfig, TFBertForSequenceClassification

if "--tf-keras-optimizer" in sys.argv:
    from tf_keras.optimizers import Adam

config = BertConfig(
    vocab_size=8, hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4
)
model = TFBertForSequenceClassification(config)
model.compile(optimizer=Adam(0.5))
assert float(model.optimizer.learning_rate) == 0.5
