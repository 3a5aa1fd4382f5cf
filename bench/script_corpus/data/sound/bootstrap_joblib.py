"""Bootstrap a confidence interval for the lift of an experiment."""

import numpy as np
from joblib import Parallel, delayed
from scipy import stats


def resample(control, variant, seed):
    rng = np.random.default_rng(seed)
    return [
        rng.choice(variant, len(variant)).mean() - rng.choice(control, len(control)).mean()
        for _ in range(100)
    ]


def main():
    rng = np.random.default_rng(21)
    control, variant = rng.normal(30, 6, 400), rng.normal(31.5, 6, 400)
    jobs = (delayed(resample)(control, variant, seed) for seed in range(8))
    lifts = np.concatenate(Parallel(n_jobs=2, prefer="threads", verbose=5)(jobs))
    statistic, p_value = stats.ttest_ind(variant, control)
    print("95% interval:", tuple(np.percentile(lifts, [2.5, 97.5])))
    print(f"t = {statistic:.3f}, p = {p_value:.2e}")


if __name__ == "__main__":
    main()
