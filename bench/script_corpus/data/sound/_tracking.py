"""A small record of an experiment, kept as lines of JSON."""

import json
import os
import time
import uuid
from pathlib import Path


class Run:
    def __init__(self, name):
        self.id = uuid.uuid4().hex[:8]
        self.path = Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.jsonl"
        self.path.parent.mkdir(exist_ok=True)

    def log(self, **values):
        with self.path.open("a") as file:
            print(json.dumps({"run": self.id, "pid": os.getpid(), "ts": time.time(), **values}), file=file)
