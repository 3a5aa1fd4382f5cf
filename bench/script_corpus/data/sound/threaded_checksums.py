"""Write shards to a staging folder and checksum them in threads."""

import hashlib
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import numpy as np


def checksum(path):
    time.sleep(random.uniform(0, 0.03))
    return path.name, hashlib.sha256(np.load(path).tobytes()).hexdigest()[:12], threading.get_ident()


manifest = {}
with tempfile.TemporaryDirectory(prefix="staging-") as staging:
    print("staging in", staging)
    for index, shard in enumerate(np.array_split(np.arange(60_000, dtype=np.int64), 6)):
        np.save(Path(staging) / f"shard-{index}.npy", shard)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(checksum, path) for path in Path(staging).iterdir()]
        for future in as_completed(futures):
            name, digest, thread = future.result()
            manifest[name] = digest
            print(f"{name} {digest} (thread {thread})")

Path("MANIFEST.txt").write_text("".join(f"{digest}  {name}\n" for name, digest in manifest.items()))
