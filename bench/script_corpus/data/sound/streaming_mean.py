"""Keep running statistics over a stream of batches."""

import numpy as np
from tqdm import tqdm


class RunningMean:
    def __init__(self, width):
        self.count = 0
        self.mean = np.zeros(width)

    def update(self, batch):
        self.count += len(batch)
        self.mean += (batch.sum(axis=0) - len(batch) * self.mean) / self.count


def batches(count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        yield rng.normal([1.0, 5.0, -2.0], size=(4000, 3))


stream = batches(200, seed=8)
tracker = RunningMean(3)
print("reading", stream, "into", tracker)
with tqdm(stream, total=200, unit="batch", mininterval=0.01) as progress:
    for batch in progress:
        tracker.update(batch)
        progress.set_postfix(rows=tracker.count, refresh=False)
print(tracker.count, "rows, mean", tracker.mean)
