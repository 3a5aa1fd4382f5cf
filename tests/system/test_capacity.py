"""Cells share the machine without exceeding it."""

import threading
import time

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.system.capacity import Capacity, Claim
from harness.system.gpus import Gpu
from harness.system.threads import in_parallel

GPUS = [Gpu(index, f"GPU-{index}", "card", "550") for index in "01"]
claims = st.builds(
    Claim,
    cpus=st.integers(1, 5),
    memory=st.integers(1, 12),
    gpus=st.integers(0, 2),
    among=st.just(GPUS),
    alone=st.sampled_from([False, False, False, False, True]),
)


@settings(max_examples=40)
@given(st.lists(claims, min_size=1, max_size=8))
def test_what_runs_together_fits_the_machine(wanted):
    capacity = Capacity(cpus=4, memory=10)
    active = []
    moments = []

    def run(claim):
        with capacity.hold(claim):
            active.append(claim)
            moments.append(list(active))
            time.sleep(0.003)
            active.remove(claim)

    in_parallel(run, wanted, 8)

    assert len(moments) == len(wanted)
    assert all(len(claim.devices) == claim.gpus for claim in wanted)
    for together in (moment for moment in moments if len(moment) > 1):
        devices = [gpu for claim in together for gpu in claim.devices]
        assert sum(claim.cpus for claim in together) <= 4
        assert sum(claim.memory for claim in together) <= 10
        assert len(set(devices)) == len(devices)
        assert all(claim.had_company and not claim.alone for claim in together)


def test_what_fits_does_run_together():
    capacity = Capacity(cpus=3, memory=9)
    barrier = threading.Barrier(3, timeout=10)

    def run(claim):
        with capacity.hold(claim):
            return barrier.wait()

    assert sorted(in_parallel(run, [Claim(1, 3) for _ in range(3)], 3)) == [0, 1, 2]
