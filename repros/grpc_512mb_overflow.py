# /// script
# requires-python = "==3.9.*"
# dependencies = ["ray[tune]==2.2.0", "tensorflow-cpu==2.8.0", "protobuf<3.21", "grpcio"]
#
# [tool.uv]
# exclude-newer = "2022-12-25T23:59:59Z"
#
# [tool.repro]
# title = "A Ray Tune trainable that closes over its data overflows gRPC's 512 MiB limit"
# source = "https://github.com/ray-project/ray/issues/45884"
# signature = 'Sent message larger than max \(\d+ vs\. 536870912\)'
# applies = { ray = ">=2.2", tensorflow = ">=2" }
# affected = { ray = "*" }
# timeout = 300
# # It holds up to 4 GB, but 8 GB with Ray 2.37. Twice this allows both, and a runner of 7 GB still starts it.
# memory = "5G"
#
# [tool.repro.workarounds.load-inside]
# summary = "Load the data inside the trainable."
# args = ["--load-inside"]
#
# [tool.repro.workarounds.with-parameters]
# summary = "Pass the data through the object store with tune.with_parameters."
# args = ["--with-parameters"]
#
# [tool.repro.uses]
# name = ["ray.tune.run", "ray.tune.Tuner"]
# unless.with."trainable|run_or_experiment|0" = { name = "ray.tune.with_parameters", surely = true }
# possibly = true
# check = "Whether the trainable refers to more than 512 MiB of data."
#
# [tool.repro.examples]
# start = 'from ray import tune'
# may_meet = ['tune.run(train)']
# do_not_meet = ['tune.run(tune.with_parameters(train, images=images))']
# ///
"""Tune pickles a trainable with all that it refers to, and sends that as one gRPC message.

The versions are those of the Ray forum's thread "Using Tune with tensorflow encountered InactiveRpcError".
"""

import sys

import numpy as np
import ray
import tensorflow as tf
from ray import tune

# Just over 512 MiB: a smaller array meets other limits, with other errors.
SIZE = 540_000_000
# A printable byte: Ray 2.2 takes the repr of the message, and other bytes would grow fourfold.
PIXEL = ord("x")


def load_images():
    return np.full(SIZE, PIXEL, dtype="uint8")


def evaluate(config, images):
    brightest = tf.reduce_max(images[-1000:].astype("float32"))
    return {"size": images.size, "brightest": int(brightest), "gpus": int("GPU" in brightest.device)}


def make_trainable():
    if "--load-inside" in sys.argv:
        return lambda config: evaluate(config, load_images())
    images = load_images()
    if "--with-parameters" in sys.argv:
        return tune.with_parameters(evaluate, images=images)
    return lambda config: evaluate(config, images)


gpus = int(bool(tf.config.list_physical_devices("GPU")))
ray.init(num_cpus=2, num_gpus=gpus, include_dashboard=False, object_store_memory=800 * 2**20)
(trial,) = tune.run(
    make_trainable(), name="images", resources_per_trial={"cpu": 1, "gpu": gpus}, verbose=0
).trials
assert [trial.last_result[key] for key in ("size", "brightest", "gpus")] == [SIZE, PIXEL, gpus], (
    trial.last_result
)
