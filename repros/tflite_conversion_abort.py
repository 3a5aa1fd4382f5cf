# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.1.1"]
#
# [tool.uv]
# exclude-newer = "2024-03-20T23:59:59Z"
#
# [tool.repro]
# title = "Converting a Keras 3 model to TFLite aborts the process"
# source = "https://github.com/tensorflow/tensorflow/issues/63987"
# signature = 'LLVM ERROR: Failed to infer result type\(s\)'
# applies = { tensorflow = ">=2.8" }
# affected = { tensorflow = "==2.16.*" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.uses]
# any = [".from_keras_model", { name = "tensorflow.*TFLiteConverter.from_*", possibly = true }]
# unless = { any = "tf_keras.*", unless = "keras.*" }
# check = "Whether the model that is converted was made with Keras 3."
#
# [tool.repro.examples]
# start = 'import tensorflow as tf'
# meet = ['tf.lite.TFLiteConverter.from_keras_model(model)']
# may_meet = ['tf.lite.TFLiteConverter.from_saved_model("serving")']
# do_not_meet = ['tf.lite.Interpreter("m.tflite")']
# ///
"""Converts a one-layer model, and compares what TFLite computes with what Keras does."""

import numpy as np
import tensorflow as tf

inputs = tf.keras.Input((3,))
model = tf.keras.Model(inputs, tf.keras.layers.Dense(2)(inputs))
converted = tf.lite.TFLiteConverter.from_keras_model(model).convert()

batch = np.ones((1, 3), "float32")
lite = tf.lite.Interpreter(model_content=converted)
lite.allocate_tensors()
lite.set_tensor(lite.get_input_details()[0]["index"], batch)
lite.invoke()
np.testing.assert_allclose(lite.get_tensor(lite.get_output_details()[0]["index"]), model(batch), atol=1e-5)
