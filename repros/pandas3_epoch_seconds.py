# /// script
# requires-python = "==3.12.*"
# dependencies = ["pandas==3.0.2"]
#
# [tool.uv]
# exclude-newer = "2026-05-01T23:59:59Z"
#
# [tool.repro]
# title = "From pandas 3, dates that are cast to integers are a thousand times too small"
# source = "https://github.com/blakeblackshear/frigate/pull/22688"
# signature = 'AssertionError: the dates were counted in microseconds'
# applies = { pandas = ">=1.5" }
# affected = { pandas = ">=3" }
# timeout = 60
# memory = "500M"
#
# [tool.repro.workarounds.name-the-unit]
# summary = 'Call .dt.as_unit("ns") before the cast.'
# args = ["--name-the-unit"]
#
# [tool.repro.uses]
# all = [
#     # A cast that is divided as if it gave nanoseconds.
#     { source = '''^(?!.*(?:as_unit|datetime64\[|timedelta64\[))[^#\n]*\.(?:astype|view)\(["']?(?:np\.|numpy\.)?int(?:64)?["']?\)\)? ?//? ?\(?(?:10 ?\*\* ?9|1e9|1_?000_?000_?000)(?![\d_])''' },
#     { any = ["pandas.to_datetime", "pandas.date_range", "pandas.DatetimeIndex", { name = "pandas.read_*", with.parse_dates = {} }, { name = "pandas.*", possibly = true }] },
# ]
# any = [{ unless.source = '''as_unit\(|datetime64\[ns|unit ?= ?["']ns''' }, { possibly = true }]
# check = "Whether these are dates whose unit pandas chose."
#
# [tool.repro.examples]
# start = 'import pandas as pd'
# meet = [
#     'pd.to_datetime(table["day"]).astype("int64") // 10**9',
#     'pd.read_csv(path, parse_dates=["day"])["day"].astype(int) / 1e9',
# ]
# may_meet = ['pd.read_parquet(path)["day"].astype("int64") // 10**9']
# do_not_meet = [
#     'pd.to_datetime(table["day"]).dt.as_unit("ns").astype("int64") // 10**9',
#     'pd.to_datetime(table["day"]).dt.year.astype("int64")',
#     'sizes.astype("int64") / 1e9',
# ]
# ///
"""Turns a date into seconds since 1970 by way of nanoseconds. The second day starts at 86,400."""

import sys

import pandas as pd

dates = pd.to_datetime(pd.Series(["1970-01-02 00:00:00"]))
if "--name-the-unit" in sys.argv:
    dates = dates.dt.as_unit("ns")
(seconds,) = dates.astype("int64") // 10**9

assert seconds != 86, f"the dates were counted in microseconds: {seconds} seconds instead of 86400"
assert seconds == 86400, seconds
