# /// script
# requires-python = "==3.10.*"
# dependencies = ["pandas==2.0.1"]
#
# [tool.uv]
# exclude-newer = "2023-05-19T23:59:59Z"
#
# [tool.repro]
# title = "Beside pandas 2, pickle and joblib cannot load a frame with a numeric index that pandas 1 saved"
# source = "https://github.com/pandas-dev/pandas/issues/53300"
# signature = '''ModuleNotFoundError: No module named 'pandas\.core\.indexes\.numeric''''
# applies = { pandas = ">=1.3" }
# affected = { pandas = ">=2" }
# timeout = 60
# memory = "1G"
#
# [tool.repro.workarounds.read-pickle]
# summary = "Read a file that pickle wrote with pandas.read_pickle, which knows the old names."
# args = ["--read-pickle"]
#
# [tool.repro.uses]
# all.any = ["joblib.load", "cloudpickle.load", "dill.load", "pickle.load", "pickle.loads"]
# any = [
#     { model = '\.(joblib|pkl|pickle|sav)$', holds = "pandas.core.indexes.numeric" },
#     { possibly = true, all = "pandas.*" },
# ]
# check = "Whether this loads a frame or a series that pandas 1 saved, alone or within another object."
#
# [tool.repro.examples]
# start = 'import pickle'
# may_meet = ['import pandas as pd; pd.concat([pickle.load(file), rows])']
# do_not_meet = ['import pandas as pd; pd.read_pickle("rows.pkl")', 'import pandas as pd; pickle.dump(pd.DataFrame(), file)', 'pickle.load(file)']
# ///
"""Loads some rows that were picked from a frame. Picking, shuffling or splitting gives such an index."""

import base64
import io
import pickle
import sys
import zlib

import pandas as pd

# Written by pandas 1.5.3 with NumPy 1.26.4, then compressed with zlib:
#     frame = pd.DataFrame({"price": [5.0, 20.0, 7.0, 30.0, 40.0]})
#     pickle.dumps(frame[frame.price > 10])
SAVED = """
eNptUt9LHDEQvp9tlVKR0vbA4rNS2L5I6YNYqVKwR6/Qdwmzu7nLYja3JFnsQYX2QauQN6f/nv+Kncme9bRmIZNs5pt835f52ftz1WnFEVYr
MDm4JJtamYwtlBLD0j54+BTXl7j5C09wI/REObEY1hfTC+OlNaBdUoKBibQOw9OPepodfWn2BA8v5wihi9TdQjCsiNpURXakpUgZw8kvTF1W
s6Z6WWtfgLUwo6rCymxqnLd15jmxHxMxPKbaMeUSh61T3Gun+Bu/4cawTV/3DNVK6Od+VrGS0Bm/x4vz5rwb2ts4Go0+X9OI07DlMb3YGzTG
bO02cWce93eRjsOTtC6IliH+faeLTMaL+TYuO+zwfIqHZNjgrlO5/C5dkoIjf5eFkcfigP8RXG2G/s06Op2T+6ieqVVWpJ7/00ObQeh8vaPh
xz0NH1jDIZGrLJMD5twz/JKj+oxA6k1Ye4gY2SkJQdwOjH+3tcBHvf2fSrehUixQUa8fNLPduNfqzmNvHtlMtd1wkjxRg9EzUe+x+ps+FKX0
EO1gSeA9ddgJhkdirGESl69A6+mxE3ld0WuAl0JDKqm9zl2dJn8Bzqsd+Q==
"""

file = io.BytesIO(zlib.decompress(base64.b64decode(SAVED)))
frame = pd.read_pickle(file) if "--read-pickle" in sys.argv else pickle.load(file)
assert frame["price"].to_dict() == {1: 20.0, 3: 30.0, 4: 40.0}
