# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.17.0", "keras==3.4.1"]
#
# [tool.uv]
# exclude-newer = "2024-07-25T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3.3 and 3.4 cannot reduce a scalar loss under MultiWorkerMirroredStrategy"
# source = "https://github.com/tensorflow/tensorflow/issues/72388"
# signature = 'ValueError: Invalid reduction dimension 0 for input with 0 dimensions'
# # Other releases of Keras 3 meet multiworker_weight_drift or perreplica_conversion instead.
# applies = { tensorflow = ">=2.6", keras = "!=3.0.*,!=3.1.*,!=3.2.*,<3.5" }
# affected = { keras = ">=3.3" }
# timeout = 180
# memory = "2G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.uses]
# any = [".MultiWorkerMirroredStrategy", { name = ".TensorflowTrainer", possibly = true }]
# unless = [
#     { any = "tf_keras.*", unless = "keras.*" },
#     { all = "tensorflow.GradientTape", unless = { name = ".fit", with."x|0" = {} } },
# ]
# check = "Whether the workers call Keras's fit under MultiWorkerMirroredStrategy."
#
# [tool.repro.examples]
# start = 'import tensorflow as tf'
# meet = ['with tf.distribute.MultiWorkerMirroredStrategy().scope(): model.fit(data)']
# may_meet = ['from ray.train.tensorflow import TensorflowTrainer; TensorflowTrainer(train).fit()']
# do_not_meet = [
#     'with tf.distribute.MirroredStrategy().scope(): model.fit(data)',
#     'import os; os.environ["TF_USE_LEGACY_KERAS"] = "1"; tf.distribute.MultiWorkerMirroredStrategy(); tf.keras.Model().fit(data)',
# ]
# ///
"""Two workers fit one model. Keras averages each step's loss along an axis that a scalar lacks."""

import json
import multiprocessing
import os
import socket
from concurrent.futures import ProcessPoolExecutor

import numpy as np


def train(rank, workers):
    cluster = {"cluster": {"worker": workers}, "task": {"type": "worker", "index": rank}}
    os.environ.update(TF_CONFIG=json.dumps(cluster), TF_FORCE_GPU_ALLOW_GROWTH="true")
    import tensorflow as tf

    # NCCL refuses two workers on one GPU.
    ring = tf.distribute.experimental.CommunicationOptions(
        implementation=tf.distribute.experimental.CommunicationImplementation.RING
    )
    strategy = tf.distribute.MultiWorkerMirroredStrategy(communication_options=ring)
    assert strategy.num_replicas_in_sync == 2, "expected two replicas"
    with strategy.scope():
        dense = tf.keras.layers.Dense(1, kernel_initializer="zeros")
        model = tf.keras.Sequential([tf.keras.Input(shape=(4,)), dense])
        model.compile(optimizer="sgd", loss="mse")

    features = np.random.RandomState(0).rand(64, 4).astype("float32")
    dataset = tf.data.Dataset.from_tensor_slices((features, features.sum(axis=1, keepdims=True)))
    model.fit(dataset.batch(16), verbose=0)
    return model.get_weights()[0]


if __name__ == "__main__":
    with socket.socket() as one, socket.socket() as other:
        one.bind(("127.0.0.1", 0))
        other.bind(("127.0.0.1", 0))
        workers = [f"127.0.0.1:{free.getsockname()[1]}" for free in (one, other)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        first, second = pool.map(train, range(2), [workers] * 2)

    assert np.isfinite([first, second]).all(), "training gave weights that are not numbers"
    assert first.any() and second.any(), "training left the weights at zero"
    assert np.allclose(first, second), f"the workers' weights drifted apart by {abs(first - second).max()}"
