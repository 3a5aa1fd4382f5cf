# /// script
# requires-python = "==3.9.*"
# dependencies = ["pandas==2.0.3", "numpy==2.0.0"]
#
# [tool.uv]
# exclude-newer = "2024-06-18T23:59:59Z"
#
# [tool.repro]
# title = "pandas before 2.2.2 cannot be imported beside NumPy 2"
# source = "https://github.com/pandas-dev/pandas/issues/59052"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = 'pandas\W_libs\W[\s\S]{0,400}?ValueError: numpy\.dtype size changed, may indicate binary incompatibility\. Expected 96 from C header, got 88'
# applies = { pandas = ">=1.3" }
# # 2.1.2 to 2.2.1 forbid the pair, which pip installs all the same when NumPy is upgraded alone.
# affected = { pandas = "<2.2.2", numpy = ">=2" }
# timeout = 60
# memory = "1G"
#
# [tool.repro.workarounds.numpy1]
# summary = "Pin numpy<2."
# dependencies = ["numpy<2"]
#
# [tool.repro.workarounds.newer-pandas]
# summary = "Upgrade to pandas 2.2.2 or later."
# dependencies = ["pandas>=2.2.2"]
#
# [tool.repro.uses]
# name = "pandas.*"
#
# [tool.repro.examples]
# meet = ['import pandas as pd; pd.read_csv("rows.csv")']
# do_not_meet = ['import numpy as np; np.ones(3)']
# ///
"""Sums a column."""

import pandas as pd

assert pd.Series([1, 2, 3]).sum() == 6
