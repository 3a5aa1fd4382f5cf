"""Prints ffn's drawdowns and weights for generated prices. One starts late, and one is flat."""

import ffn
import numpy as np
import pandas as pd

generator = np.random.default_rng(0)
days = pd.bdate_range("2020-01-01", periods=60)
prices = pd.DataFrame(100 + generator.normal(size=(60, 3)).cumsum(axis=0), days, ["early", "late", "flat"])
prices.loc[days[:5], "late"] = np.nan
prices["flat"] = 100.0

drawdowns = ffn.to_drawdown_series(prices)
print("deepest drawdowns", drawdowns.min().tolist())
weights = ffn.calc_inv_vol_weights(ffn.to_returns(prices).dropna())
print("weights", weights.tolist())
