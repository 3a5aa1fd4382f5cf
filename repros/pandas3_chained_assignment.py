# /// script
# requires-python = "==3.12.*"
# dependencies = ["pandas==3.0.2"]
#
# [tool.uv]
# exclude-newer = "2026-05-01T23:59:59Z"
#
# [tool.repro]
# title = "From pandas 3, df[column].fillna(inplace=True) and df[column][row] = value leave the frame as it was"
# source = "https://github.com/monarch-initiative/monarch-ingest/pull/705"
# signature = 'AssertionError: the changes to the columns did not reach the frame'
# applies = { pandas = ">=1.5" }
# affected = { pandas = ">=3" }
# timeout = 60
# memory = "500M"
#
# [tool.repro.workarounds.assign]
# summary = "Write df[column] = df[column].fillna(value), and df.loc[row, column] = value."
# args = ["--assign"]
#
# [tool.repro.uses]
# any = [
#     # A variable that is named as frames are, or one that pandas made. Another may be a dict of frames.
#     { source = '''^[ \t]*(?:self\.)?(?:\w+_)?df(?:_\w+|\d)?(?:(?:\[(?:["'][^"'\n]+["']|\w+)\]|\.\w+)\.(?:fillna|replace|clip|interpolate|ffill|bfill|where|mask)\(.*inplace ?= ?True|\[["'][^"'\n]+["']\](?:\.(?:i?loc|i?at))?\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\] [-+*/]?= )''' },
#     { all = [
#         { source = '''^[ \t]*\w+(?:(?:\[(?:["'][^"'\n]+["']|\w+)\]|\.\w+)\.(?:fillna|replace|clip|interpolate|ffill|bfill|where|mask)\(.*inplace ?= ?True|\[["'][^"'\n]+["']\](?:\.(?:i?loc|i?at))?\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\] [-+*/]?= )''' },
#         { source = '''^[ \t]*(\w+) = (?:pd|pandas)\.(?:read_(?:csv|parquet|table|json|sql\w*|feather)|DataFrame|concat|merge)\([\s\S]*?\n[ \t]*\1(?:(?:\[(?:["'][^"'\n]+["']|\w+)\]|\.\w+)\.(?:fillna|replace|clip|interpolate|ffill|bfill|where|mask)\(.*inplace ?= ?True|\[["'][^"'\n]+["']\](?:\.(?:i?loc|i?at))?\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\] [-+*/]?= )''' },
#     ] },
#     { source = '^[^#\n]*\]\.(?:fillna|replace|clip|interpolate|ffill|bfill|where|mask)\(.*inplace ?= ?True', possibly = true },
# ]
# unless.source = '^[^#\n]*copy_on_write\W+True'
# check = "Whether what is changed in place is a column of a data frame."
#
# [tool.repro.examples]
# start = 'import pandas as pd'
# meet = [
#     "people = pd.read_csv(path)\npeople['age'].fillna(people['age'].median(), inplace=True)",
#     'train_df.age.replace(0, 1, inplace=True)',
#     'df["age"][df["age"] > 99] = 99',
#     'df["age"].iloc[0] = 99',
# ]
# may_meet = ['tables["train"].fillna(0, inplace=True)']
# do_not_meet = [
#     'df["age"] = df["age"].fillna(0)',
#     'df.fillna({"age": 0}, inplace=True)',
#     'df.loc[df["age"] > 99, "age"] = 99',
#     'settings["model"]["depth"] = 3',
#     '# df["age"].fillna(0, inplace=True)',
# ]
# ///
"""Fills the gap of one column and caps another. pandas 3 warns, changes a copy, and carries on."""

import sys

import pandas as pd

frame = pd.DataFrame({"age": [30, None], "visits": [1, 500]})
if "--assign" in sys.argv:
    frame["age"] = frame["age"].fillna(0)
    frame.loc[1, "visits"] = 99
else:
    frame["age"].fillna(0, inplace=True)
    frame["visits"][1] = 99
age, visits = frame.loc[1]

assert not (pd.isna(age) and visits == 500), "the changes to the columns did not reach the frame"
assert (age, visits) == (0, 99), (age, visits)
