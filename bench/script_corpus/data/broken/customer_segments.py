"""Cluster customers and record the segments."""

import json
import time
import uuid

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

customers, _ = make_blobs(n_samples=600, centers=14, cluster_std=1.4, random_state=2)
started = time.perf_counter()
model = KMeans(n_clusters=9, random_state=0).fit(customers)  # differs
record = {
    "job": str(uuid.uuid4()),
    "seconds": time.perf_counter() - started,
    "inertia": round(model.inertia_, 1),
    "sizes": sorted(np.bincount(model.labels_).tolist()),
}
with open("segments.json", "w") as file:
    json.dump(record, file)
print("finished job", record["job"])
