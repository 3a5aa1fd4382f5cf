"""Load stock movements into SQLite and export the levels."""

import sqlite3
import uuid
from contextlib import closing

import numpy as np
import pandas as pd

rng = np.random.default_rng(5)
movements = pd.DataFrame(
    {
        "sku": [f"SKU-{number:04d}" for number in rng.integers(0, 800, 20_000)],
        "quantity": rng.integers(-5, 12, 20_000),
    }
)
movements["batch_id"] = str(uuid.uuid4())
movements["loaded_at"] = pd.Timestamp.now(tz="UTC").isoformat()

with closing(sqlite3.connect("warehouse.db")) as connection:
    movements.to_sql("movements", connection, if_exists="replace", index=False)
    levels = pd.read_sql(
        "select sku, sum(quantity) as level, max(loaded_at) as as_of from movements group by sku", connection
    )

levels.to_csv("levels.csv", index=False)
print(movements.head())
levels.info()
