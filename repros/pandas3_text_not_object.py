# /// script
# requires-python = "==3.12.*"
# dependencies = ["pandas==3.0.2"]
#
# [tool.uv]
# exclude-newer = "2026-05-01T23:59:59Z"
#
# [tool.repro]
# title = "From pandas 3, a test of dtype == object finds no column of text"
# source = "https://github.com/guillermo-navas-palencia/optbinning/issues/399"
# signature = 'AssertionError: the column of text was not found'
# applies = { pandas = ">=1.5" }
# affected = { pandas = ">=3" }
# timeout = 60
# memory = "500M"
#
# [tool.repro.workarounds.is-string-dtype]
# summary = "Test with pandas.api.types.is_string_dtype(column.dtype)."
# args = ["--is-string-dtype"]
#
# [tool.repro.workarounds.keep-objects]
# summary = "Set pandas.options.future.infer_string = False before any data is read."
# args = ["--keep-objects"]
#
# [tool.repro.uses]
# all = [{ any = [
#     # One column of a frame, or all of them.
#     { source = '''^(?!.*(?:is_string_dtype|StringDtype|["']str(?:ing)?["']))[^#\n]*(?:\[(?:\w*col\w*|c|name|feature|field)\]\.dtypes?(?:\.name)?|df\[[^\[\]\n]+\]\.dtype|\.dtypes(?:\[[^\[\]\n]+\])?) ?[=!]= ?(?:object\b|["'](?:object|O)["'])''' },
#     { source = '''^(?!.*(?:is_string_dtype|StringDtype|["']str(?:ing)?["']))[^#\n]*(?:\.dtype ?[=!]= ?(?:object\b|["'](?:object|O)["'])|\bis_object_dtype\()''', possibly = true },
# ] }, "pandas.*"]
# unless.source = '^[^#\n]*infer_string\W+False'
# check = "Whether this test is meant to find a data frame's columns of text."
#
# [tool.repro.examples]
# start = 'import pandas as pd; table = pd.read_csv(path)'
# meet = ['[col for col in table if table[col].dtype == "object"]', 'table.columns[table.dtypes == object]']
# may_meet = ['values.dtype == object']
# do_not_meet = [
#     'table[col].dtype == object or pd.api.types.is_string_dtype(table[col])',
#     'table[col].dtype == "float64"',
#     'pd.options.future.infer_string = False; table[col].dtype == object',
# ]
# ///
"""Picks the columns of text from a table, as code does that goes on to encode them."""

import io
import sys

import pandas as pd

if "--keep-objects" in sys.argv:
    pd.options.future.infer_string = False
table = pd.read_csv(io.StringIO("colour,weight\nred,1.5\nblue,2.5\n"))
if "--is-string-dtype" in sys.argv:
    found = [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]
else:
    found = [name for name in table if table[name].dtype == "object"]

assert found, f"the column of text was not found: its dtype is {table['colour'].dtype}"
assert found == ["colour"], found
