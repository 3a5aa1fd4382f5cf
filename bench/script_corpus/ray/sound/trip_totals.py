"""Total the fares of trips with Ray Data, tasks and an actor."""

import os
import time

import numpy as np
import pandas as pd
import ray


def add_fare(batch):
    batch["fare"] = 3.0 + 1.75 * batch["km"]
    return batch


@ray.remote
def zone_total(trips, zone):
    return zone, os.getpid(), round(float(trips.loc[trips["zone"] == zone, "fare"].sum()), 2)


@ray.remote(num_cpus=0)
class Ledger:
    def __init__(self):
        self.total = 0.0

    def add(self, amount):
        self.total += amount
        return self.total


def main():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    print("Ray", ray.__version__)
    started = time.time()
    rng = np.random.default_rng(0)
    raw = pd.DataFrame({"zone": rng.integers(0, 4, 2000), "km": rng.gamma(2, 3, 2000)})
    trips = ray.data.from_pandas(raw).map_batches(add_fare, batch_format="pandas").to_pandas()
    ledger = Ledger.remote()
    pending = [zone_total.remote(trips, zone) for zone in range(4)]
    print("submitted", pending[0], "for", ledger)
    while pending:
        (done,), pending = ray.wait(pending)
        zone, pid, total = ray.get(done)
        print(f"zone {zone}: {total} (worker {pid})")
        balance = ray.get(ledger.add.remote(total))
    print(f"all zones: {balance:.2f} in {time.time() - started:.1f}s")
    trips.sort_values("km").to_csv("trips.csv", index=False)
    ray.shutdown()


if __name__ == "__main__":
    main()
