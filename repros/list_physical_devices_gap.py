# /// script
# requires-python = "==3.7.*"
# dependencies = ["ray[rllib]==0.8.7", "tensorflow==1.14.0"]
#
# [tool.uv]
# exclude-newer = "2020-08-15T23:59:59Z"
#
# [tool.repro]
# title = "RLlib's rollout worker calls tf.config.list_physical_devices, which TensorFlow has only from 2.1"
# source = "https://github.com/ray-project/ray/issues/9631"
# signature = "AttributeError: module 'tensorflow[\\w.]*\\.config' has no attribute 'list_physical_devices'"
# simulated = "Only Ray's July 2020 nightlies had the faulty call, so the script undoes its fix in 0.8.7, in memory."
# applies = { ray = "==0.8.7", tensorflow = ">=1.14" }
# affected = { tensorflow = "<2.1" }
# timeout = 240
# memory = "2G"
#
# [tool.repro.workarounds.experimental-call]
# summary = "Call tf.config.experimental.list_physical_devices, as Ray 0.8.7 does."
# args = ["--keep-fix"]
#
# [tool.repro.uses]
# name = "ray.rllib.*"
#
# [tool.repro.examples]
# meet = ['from ray.rllib.agents import ppo; ppo.PPOTrainer()']
# do_not_meet = ['import ray; ray.init()']
# ///
"""Builds a real RolloutWorker in a task that Ray has given a GPU. A logical one is enough.

The fix: https://github.com/ray-project/ray/pull/9681
"""

import inspect
import os
import sys

import gym
import ray
import tensorflow as tf
from ray.rllib.evaluation import rollout_worker

FIXED_CALL = "tf.config.experimental.list_physical_devices"
SOURCE = inspect.getsource(rollout_worker)
if SOURCE.count(FIXED_CALL) != 1:
    print("This RLlib does not have the line that the fix changed.")
    sys.exit(77)


@ray.remote(num_gpus=1)
def passes_gpu_check(source, real_gpu):
    from ray.rllib.agents.pg.pg_tf_policy import PGTFPolicy
    from ray.rllib.evaluation import rollout_worker

    assert ray.get_gpu_ids(), "without a GPU, RLlib leaves the check out"
    exec(compile(source, rollout_worker.__file__, "exec"), vars(rollout_worker))
    try:
        worker = rollout_worker.RolloutWorker(
            env_creator=lambda _: gym.make("CartPole-v0"),
            policy=PGTFPolicy,
            policy_config={"framework": "tf"},
        )
    except RuntimeError as error:
        # The call worked, and found no real GPU behind the logical one.
        if not real_gpu and str(error).startswith("GPUs were assigned to this worker by Ray"):
            return True
        raise
    return worker.sample().count > 0


source = SOURCE if "--keep-fix" in sys.argv else SOURCE.replace(FIXED_CALL, "tf.config.list_physical_devices")
real_gpu = bool(tf.config.experimental.list_physical_devices("GPU"))
if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
    # Ray counts only the devices named here. With a number that no machine has, real ones stay hidden.
    os.environ["CUDA_VISIBLE_DEVICES"] = "99"
ray.init(num_cpus=1, num_gpus=1, include_dashboard=False, object_store_memory=100 * 2**20)
assert ray.get(passes_gpu_check.remote(source, real_gpu)), "the worker sampled nothing"
