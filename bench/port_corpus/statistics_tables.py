"""Prints the tables that pingouin puts together from parts, for generated scores."""

import numpy as np
import pandas as pd
import pingouin

generator = np.random.default_rng(0)
scores = pd.DataFrame(
    {
        "subject": np.repeat(np.arange(24), 3),
        "group": np.repeat(["control", "treated"], 36),
        "visit": np.tile(["first", "second", "third"], 24),
        "dose": generator.normal(size=72),
    }
)
scores["level"] = scores["dose"] + generator.normal(size=72)
scores["score"] = scores["level"] + generator.normal(size=72)

normality = pingouin.normality(scores, dv="score", group="group", method="normaltest")
print(normality.to_string())
variance = pingouin.mixed_anova(scores, dv="score", within="visit", subject="subject", between="group")
print(variance.to_string())
mediation = pingouin.mediation_analysis(scores, x="dose", m="level", y="score", n_boot=50, seed=0)
print(mediation.to_string())
