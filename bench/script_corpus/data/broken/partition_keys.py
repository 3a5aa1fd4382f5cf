"""Give each shipment a key of the form YYYYMMDDHHMM."""

import tempfile
from pathlib import Path

import pandas as pd
from tqdm import tqdm


def keys_of(times):
    day = times.dt.year * 10_000 + times.dt.month * 100 + times.dt.day
    return day * 10_000 + times.dt.hour * 100 + times.dt.minute  # differs


shipments = pd.DataFrame({"sent": pd.date_range("2024-05-01 08:00", periods=40, freq="95min")})
shipments["key"] = keys_of(shipments["sent"])
with tempfile.TemporaryDirectory() as outbox:
    for key in tqdm(shipments["key"], desc="labels"):
        Path(outbox, f"{key}.txt").write_text("ready\n")
    print("labels written to", outbox)
print(shipments.tail(3))
