# /// script
# requires-python = "==3.10.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.3.3", "jax==0.4.28", "jaxlib==0.4.28"]
#
# [tool.uv]
# exclude-newer = "2024-05-15T23:59:59Z"
#
# [tool.repro]
# title = "DataParallel cannot distribute a tf.data pipeline that maps after it batches"
# source = "https://github.com/keras-team/keras/issues/19726"
# signature = 'ValueError: The batch size of the input dataset is unknown'
# applies = { keras = ">=3", tensorflow = "*" }
# affected = { keras = ">=3" }
# timeout = 180
# memory = "2G"
# # Before 3.10, Keras calls jax.spmd_mode, which JAX 0.6.1 removed (keras-team/keras#21164).
# # An older JAX has no option for joining processes on the CPU under the name that is used here.
# # JAX 0.12.2 no longer asks for SciPy, which the part of it that Keras imports still needs.
# constraints = [
#     { when = { keras = "<3.10" }, require = ["jax<0.6.1"] },
#     { require = ["jax>=0.4.28"] },
#     { when = { jax = ">=0.12.2" }, require = ["scipy"] },
# ]
#
# [tool.repro.workarounds.batch-last]
# summary = "Make batch the last step of the pipeline."
# args = ["--batch-last"]
#
# [tool.repro.workarounds.drop-remainder]
# summary = "Batch with drop_remainder=True, which puts the size into the shape."
# args = ["--drop-remainder"]
#
# [tool.repro.workarounds.no-auto-shard]
# summary = "Shard the dataset yourself, and pass auto_shard_dataset=False."
# args = ["--no-auto-shard"]
# applies = { keras = ">=3.5" }
#
# [tool.repro.uses]
# all = [
#     { name = ["keras.distribution.DataParallel", "keras.distribution.ModelParallel"], unless.with.auto_shard_dataset.text = "False" },
#     { name = ".map", on = { name = ".batch", unless.with.drop_remainder.text = "True" } },
#     { any = ["jax.distributed.initialize", "keras.distribution.initialize", { possibly = true }] },
# ]
# check = "Whether several processes fit on a tf.data pipeline that maps after it batches."
#
# [tool.repro.examples]
# start = 'import jax, keras; keras.distribution.DataParallel()'
# meet = ['jax.distributed.initialize(); rows.batch(8).map(label)']
# may_meet = ['rows.batch(8).map(label)']
# do_not_meet = ['rows.batch(8, drop_remainder=True).map(label)']
# ///
"""Two real JAX processes fit one model. In a single process, Keras never asks for the batch size."""

import multiprocessing
import os
import socket
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

FEATURES = np.random.RandomState(0).rand(32, 4).astype("float32")


def train(rank, coordinator):
    os.environ.update(
        KERAS_BACKEND="jax", XLA_PYTHON_CLIENT_PREALLOCATE="false", TF_FORCE_GPU_ALLOW_GROWTH="true"
    )
    import jax

    jax.config.update("jax_cpu_collectives_implementation", "gloo")
    jax.config.update("jax_default_matmul_precision", "float32")
    jax.distributed.initialize(coordinator, num_processes=2, process_id=rank, local_device_ids=[0])
    assert jax.process_count() == 2, "expected two processes"
    import keras
    import tensorflow as tf

    def add_label(features):
        return features, tf.reduce_sum(features, axis=-1, keepdims=True)

    dataset, size, options = tf.data.Dataset.from_tensor_slices(FEATURES), len(FEATURES), {}
    if "--no-auto-shard" in sys.argv:
        dataset, size, options = dataset.shard(2, rank), size // 2, {"auto_shard_dataset": False}
    if "--batch-last" in sys.argv:
        dataset = dataset.map(add_label).batch(size)
    else:
        dataset = dataset.batch(size, drop_remainder="--drop-remainder" in sys.argv).map(add_label)

    # NCCL cannot join two processes on one GPU, so there each takes its step apart.
    devices = jax.local_devices() if jax.default_backend() == "gpu" else jax.devices()
    keras.distribution.set_distribution(keras.distribution.DataParallel(devices=devices, **options))
    model = keras.Sequential([keras.Input(shape=(4,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(optimizer=keras.optimizers.SGD(learning_rate=0.1), loss="mse")
    model.fit(dataset, verbose=0)
    return model.get_weights()[0].ravel(), len(devices) == 2


if __name__ == "__main__":
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        (first, joined), (second, _) = pool.map(train, range(2), [coordinator] * 2)

    # One step of gradient descent from zero, over every example exactly once.
    expected = 0.1 * 2 * FEATURES.T @ FEATURES.sum(axis=1) / len(FEATURES)
    for kernel in (first, second) if joined else [(first + second) / 2]:
        np.testing.assert_allclose(kernel, expected, rtol=1e-3)
