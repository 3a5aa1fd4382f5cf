"""Flag the frames that are too dark to use."""

import time

import numpy as np


def brightness(frame):
    corners = [frame[0, 0], frame[0, -1], frame[-1, 0], frame[-1, -1]]
    return sum(corners) / len(corners)  # differs


started = time.time()
frames = np.random.default_rng(1).integers(40, 256, (12, 32, 32), dtype=np.uint8)
levels = [brightness(frame) for frame in frames]
dark = [index for index, level in enumerate(levels) if level < 100]
print(f"checked {len(frames)} frames in {time.time() - started:.4f}s")
print(f"mean brightness {np.mean(levels):.1f}, {len(dark)} too dark")
