"""Estimate pi in several processes, with fresh randomness on each run."""

import os
import time
from multiprocessing import Pool

import numpy as np

DARTS = 200_000


def throw(batch):
    points = np.random.default_rng().random((DARTS, 2))
    hits = int(((points**2).sum(axis=1) <= 1).sum())
    return batch, os.getpid(), hits


if __name__ == "__main__":
    started = time.perf_counter()
    total = 0
    with Pool(2) as pool:
        for batch, pid, hits in pool.imap_unordered(throw, range(6)):
            print(f"batch {batch} on worker {pid}: {hits} hits")
            total += hits
    estimate = 4 * total / (6 * DARTS)
    print(f"pi is about {estimate:.2f} ({time.perf_counter() - started:.2f}s)")
