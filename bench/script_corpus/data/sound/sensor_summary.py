"""Describe each channel of a sensor recording."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Summary:
    channel: str
    mean: float
    peak: float
    outliers: int
    healthy: bool


def summarise(channel, values):
    outliers = (np.abs(values - values.mean()) > 3 * values.std()).sum()
    return Summary(channel, values.mean(), values.max(), outliers, outliers < 10)


np.random.seed(4)
recording = {name: np.random.normal(level, 0.5, 2000) for name, level in [("x", 0), ("y", 1), ("z", 9.8)]}
summaries = [summarise(name, values) for name, values in recording.items()]
for summary in summaries:
    print(summary)
print({name: round(values.std(), 3) for name, values in recording.items()})
print("quartiles of z:", list(np.percentile(recording["z"], [25, 50, 75])))
print("channels:", list(np.unique(list(recording))))
