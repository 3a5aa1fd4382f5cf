"""Many small steps, each of which assigns and calls: the worst case for watching."""

import numpy as np

rng = np.random.default_rng(0)
x = rng.normal(size=(4096, 8))
y = x @ rng.normal(size=8)
weights = np.zeros(8)


def gradient(rows, targets):
    error = rows @ weights - targets
    return rows.T @ error / len(rows), float(error @ error)


for step in range(600_000):
    start = step * 16 % 4096
    slope, loss = gradient(x[start : start + 16], y[start : start + 16])
    weights -= 1e-5 * slope
    if step % 100 == 0:
        print(f"step {step}: loss {loss:.4f}")
