"""Time three ways to solve a positive definite system."""

import timeit
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg

SOLVERS = {
    "lu": np.linalg.solve,
    "cholesky": lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b),
    "inverse": lambda a, b: np.linalg.inv(a) @ b,
}

rng = np.random.default_rng(0)
rows = []
for size in (20, 60):
    root = rng.normal(size=(size, size))
    a, b = root @ root.T + size * np.eye(size), rng.normal(size=size)
    for name, solve in SOLVERS.items():
        best = min(timeit.repeat(partial(solve, a, b), number=3, repeat=2)) / 3
        x = solve(a, b)
        rows.append((name, size, best * 1e6, np.linalg.norm(x), np.abs(a @ x - b).max()))

table = pd.DataFrame(rows, columns=["solver", "size", "us", "norm", "residual"])
print(table.to_string(index=False))
table.to_csv("benchmark.csv", index=False)
