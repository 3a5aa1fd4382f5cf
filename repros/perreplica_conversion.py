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
# uses = ["MultiWorkerMirroredStrategy", "TensorflowTrainer"]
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
# ///
"""Ray Train fits a Keras model on two workers. With one worker, the bug does not show.

The cause is in Keras: https://github.com/keras-team/keras/issues/20585
"""

import os
import tempfile

import numpy as np
import ray
import tensorflow as tf
from ray.train import RunConfig, ScalingConfig
from ray.train.tensorflow import TensorflowTrainer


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


# The workers share one card, so neither may take all of its memory.
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
gpu = bool(tf.config.list_physical_devices("GPU"))
# Ray 2.30 waits for ever when it counts only two CPUs.
ray.init(num_cpus=4, num_gpus=int(gpu), include_dashboard=False, object_store_memory=100 * 2**20)
with tempfile.TemporaryDirectory() as folder:
    TensorflowTrainer(
        train,
        train_loop_config={"folder": folder, "gpu": gpu},
        scaling_config=ScalingConfig(
            num_workers=2, use_gpu=gpu, resources_per_worker={"GPU": 0.5} if gpu else None
        ),
        run_config=RunConfig(storage_path=folder),
    ).fit()
    first, second = (np.load(f"{folder}/{rank}.npy") for rank in range(2))

assert first.any(), "training left the weights at zero"
np.testing.assert_allclose(first, second, rtol=1e-5, err_msg="the workers ended with different weights")
