# /// script
# requires-python = "==3.12.*"
# dependencies = ["ray[serve]==2.55.0", "protobuf==7.35.1"]
#
# [tool.uv]
# exclude-newer = "2026-07-13T23:59:59Z"
#
# [tool.repro]
# title = "Beside protobuf 7, Ray Serve cannot deploy an application"
# source = "https://github.com/ray-project/ray/issues/64710"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = '''\bray\Wserve\W[\s\S]{0,600}?AttributeError: '[\w.]*FieldDescriptor' object has no attribute 'label''''
# applies = { ray = ">=2.46", protobuf = ">=6" }
# affected = { ray = "<2.56.1", protobuf = ">=7" }
# timeout = 180
# memory = "2G"
#
# [tool.repro.workarounds.protobuf6]
# summary = "Pin protobuf<7."
# dependencies = ["protobuf<7"]
#
# [tool.repro.uses]
# name = ["ray.serve.run", "ray.serve.run_many", "ray.serve.deployment"]
#
# [tool.repro.examples]
# start = 'import ray; from ray import serve'
# meet = ['serve.run(app)', 'app = serve.deployment(Model).bind()']
# do_not_meet = ['ray.init()']
# ///
"""Deploys a function, and calls it through its handle."""

import ray
from ray import serve


@serve.deployment
def double(number):
    return 2 * number


ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
serve.start(proxy_location="Disabled")
assert serve.run(double.bind(), route_prefix=None).remote(21).result() == 42
