"""Roll meter readings up to days and list the unusual ones."""

import logging
import resource
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd

logging.basicConfig(filename="rollup.log", level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")


@contextmanager
def stage(name):
    begin = time.monotonic()
    yield
    logging.info("%s took %d ms", name, 1000 * (time.monotonic() - begin))


with stage("read"):
    index = pd.date_range("2023-03-01", periods=24 * 60, freq="H")
    noise = np.random.default_rng(14).gamma(2, 0.2, len(index))
    readings = pd.Series(1 + np.sin(np.arange(len(index)) * np.pi / 12) ** 2 + noise, index, name="kwh")
with stage("roll up"):
    daily = readings.resample("D").sum().to_frame()
    daily["week"] = daily["kwh"].rolling(7, min_periods=1).mean()
    unusual = daily[(daily["kwh"] - daily["week"]).abs() > 2]

print(readings.tail(3))
print(unusual.round(2))
print("peak memory:", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, "MB")
daily.to_json("daily.json", orient="index", date_format="iso")
