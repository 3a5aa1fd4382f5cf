"""Summarise a quarter's orders by region and save the summary."""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd

log = logging.getLogger("sales")


def load_orders(count):
    rng = np.random.default_rng(11)
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, count), unit="D"),
            "region": rng.choice(["north", "south", "east", "west"], count),
            "amount": rng.gamma(2.0, 40.0, count).round(2),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=5000)
    parser.add_argument("--out", type=Path, default=Path("reports"))
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s [%(process)d] %(levelname)s %(message)s")
    log.info("pandas %s, numpy %s", pd.__version__, np.__version__)

    orders = load_orders(args.orders)
    summary = orders.groupby("region")["amount"].agg(["count", "sum", "mean"]).round(2)
    print(summary)
    print(orders["region"].value_counts())
    args.out.mkdir(exist_ok=True)
    summary.to_csv(args.out / "regions.csv")
    log.info("wrote %s", (args.out / "regions.csv").resolve())


if __name__ == "__main__":
    main()
