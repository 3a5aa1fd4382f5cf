"""Turn a logger's offsets into the time from its first event to its last."""

import os

import numpy as np

BOOT_EPOCH = 1_700_000_000.0


def absolute(offset):
    return BOOT_EPOCH + offset  # differs


print("reading events in process", os.getpid())
offsets = np.random.default_rng(3).exponential(1.5, 30).cumsum().astype(np.float32)
span = float(absolute(offsets[-1]) - absolute(offsets[0]))
print("read", len(offsets), "events")
