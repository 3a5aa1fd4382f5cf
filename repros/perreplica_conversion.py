# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.5.0", "ray[train]==2.30.0"]
#
# [tool.uv]
# exclude-newer = "2024-09-03T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3 cannot fit under MultiWorkerMirroredStrategy"
# source = "https://github.com/ray-project/ray/issues/47464"
# signature = 'ValueError: Attempt to convert a value \(PerReplica'
# # Keras 3.0 to 3.4 meet multiworker_weight_drift or multiworker_scalar_reduction first.
# applies = { tensorflow = ">=2.4", ray = ">=2.7", keras = "!=3.0.*,!=3.1.*,!=3.2.*,!=3.3.*,!=3.4.*" }
# affected = { keras = ">=3.5" }
# without.ray = { tensorflow = ">=2.6" }
# timeout = 300
# memory = "5G"
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
#
# [tool.repro.workarounds.keras2]
# summary = "Stay on the last Keras 2: tensorflow<2.16 and keras<3."
# dependencies = ["tensorflow<2.16", "keras<3"]
# applies = { python = "<3.12" }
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
"""Ray Train fits a Keras model on two workers. With one worker, the bug does not show.

It needs only MultiWorkerMirroredStrategy, so without Ray the workers are two plain processes.
The cause is in Keras: https://github.com/keras-team/keras/issues/20585
"""

import json
import multiprocessing
import os
import socket
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

import numpy as np
import tensorflow as tf


def train(config):
    # NCCL refuses two workers on one GPU.
    ring = tf.distribute.experimental.CommunicationOptions(
        implementation=tf.distribute.experimental.CommunicationImplementation.RING
    )
    strategy = tf.distribute.MultiWorkerMirroredStrategy(communication_options=ring)
    assert strategy.num_replicas_in_sync == 2, "expected two replicas"
    assert ("GPU" in strategy.extended.worker_devices[0]) == config["gpu"], "on the wrong device"
    with strategy.scope():
        dense = tf.keras.layers.Dense(1, kernel_initializer="zeros")
        model = tf.keras.Sequential([tf.keras.Input(shape=(4,)), dense])
        model.compile(optimizer="sgd", loss="mse")

    features = np.random.RandomState(0).rand(64, 4).astype("float32")
    dataset = tf.data.Dataset.from_tensor_slices((features, features.sum(axis=1, keepdims=True)))
    model.fit(dataset.batch(16), verbose=0)
    np.save(f"{config['folder']}/{strategy.cluster_resolver.task_id}.npy", model.get_weights()[0])


def train_with_ray(config):
    import ray
    from ray.train import RunConfig, ScalingConfig
    from ray.train.tensorflow import TensorflowTrainer

    gpu = config["gpu"]
    # Ray 2.30 waits for ever when it counts only two CPUs.
    ray.init(num_cpus=4, num_gpus=int(gpu), include_dashboard=False, object_store_memory=100 * 2**20)
    TensorflowTrainer(
        train,
        train_loop_config=config,
        scaling_config=ScalingConfig(
            num_workers=2, use_gpu=gpu, resources_per_worker={"GPU": 0.5} if gpu else None
        ),
        run_config=RunConfig(storage_path=config["folder"]),
    ).fit()


def train_as_worker(rank, workers, config):
    cluster = {"cluster": {"worker": workers}, "task": {"type": "worker", "index": rank}}
    os.environ["TF_CONFIG"] = json.dumps(cluster)
    train(config)


def train_in_processes(config):
    with socket.socket() as one, socket.socket() as other:
        one.bind(("127.0.0.1", 0))
        other.bind(("127.0.0.1", 0))
        workers = [f"127.0.0.1:{free.getsockname()[1]}" for free in (one, other)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(train_as_worker, range(2), [workers] * 2, [config] * 2))


def has_ray_train():
    if not find_spec("ray"):
        return False
    import ray

    return tuple(map(int, ray.__version__.split(".")[:2])) >= (2, 7)


if __name__ == "__main__":
    # The workers share one card, so neither may take all of its memory.
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        config = {"folder": folder, "gpu": bool(tf.config.list_physical_devices("GPU"))}
        (train_with_ray if has_ray_train() else train_in_processes)(config)
        first, second = (np.load(f"{folder}/{rank}.npy") for rank in range(2))

    assert first.any(), "training left the weights at zero"
    np.testing.assert_allclose(first, second, rtol=1e-5, err_msg="the workers ended with different weights")
