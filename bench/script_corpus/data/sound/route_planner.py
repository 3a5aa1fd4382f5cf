"""Find the depot closest to all stops."""

import sys
import time

import numpy as np
from scipy.sparse.csgraph import dijkstra
from sklearn.neighbors import kneighbors_graph
from tqdm import trange


class Planner:
    def __init__(self, stops):
        self.roads = kneighbors_graph(stops, 8, mode="distance")

    def cost(self, depot):
        return dijkstra(self.roads, directed=False, indices=depot).mean()


stops = np.random.default_rng(6).uniform(0, 50, (250, 2))
planner = Planner(stops)
begin = time.perf_counter()
costs = np.array([planner.cost(depot) for depot in trange(len(stops), file=sys.stdout, desc="depots")])
rate = len(stops) / (time.perf_counter() - begin)
best = costs.argmin()
print(f"best depot {best!r} at {stops[best].round(1)}, mean trip {costs[best]:.3f} km")
print(f"{rate:,.0f} depots/s")
