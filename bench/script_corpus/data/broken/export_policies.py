"""Fill the gaps in a table of policies and export it."""

import io
import time

import pandas as pd

COVERS = ["Basic", "Plus", "Full"]


def source():
    rows = [f"{number},{COVERS[number % 3]},{200 + number % 97}" for number in range(50_000)]
    rows[31_337] = "31337,None,0"
    return io.StringIO("\n".join(["policy,cover,premium", *rows]))


def export(path):
    policies = pd.read_csv(source())  # differs
    policies["cover"] = policies["cover"].fillna("Basic")
    policies["exported_at"] = time.strftime("%Y-%m-%d %H:%M:%S")
    policies.to_csv(path, index=False)
    return len(policies)


if __name__ == "__main__":
    print("exported", export("policies.csv"), "policies")
