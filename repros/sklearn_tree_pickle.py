# /// script
# requires-python = "==3.10.*"
# dependencies = ["scikit-learn==1.3.0"]
#
# [tool.uv]
# exclude-newer = "2023-09-08T23:59:59Z"
#
# [tool.repro]
# title = "From scikit-learn 1.3, a tree or forest that an earlier release pickled does not load"
# source = "https://github.com/scikit-learn/scikit-learn/issues/26798"
# signature = 'ValueError: node array from the pickle has an incompatible dtype'
# applies = { scikit-learn = ">=1" }
# affected = { scikit-learn = ">=1.3" }
# timeout = 60
# memory = "1G"
#
# [tool.repro.workarounds.pin-scikit-learn]
# summary = "Pin scikit-learn<1.3 and numpy<2 until the model is trained again."
# dependencies = ["scikit-learn<1.3", "numpy<2"]
# applies = { python = "<3.12" }
#
# [tool.repro.uses]
# all.any = ["joblib.load", "cloudpickle.load", "dill.load", "pandas.read_pickle", "mlflow.sklearn.load_model", "pickle.load", "pickle.loads"]
# any = [
#     { model = '\.(joblib|pkl|pickle|sav)$', holds = "sklearn.tree._tree", any = [{ unless = { model = '\.(joblib|pkl|pickle|sav)$', holds = "missing_go_to_left" } }, { possibly = true }] },
#     { possibly = true, any = ["sklearn.tree.*", "sklearn.ensemble.*Forest*", "sklearn.ensemble.ExtraTrees*", "sklearn.ensemble.GradientBoosting*", "sklearn.ensemble.AdaBoost*", "sklearn.ensemble.Bagging*", { source = '\.predict(_proba)?\(', unless = ".fit" }], unless = { model = '\.(joblib|pkl|pickle|sav)$', holds = "sklearn." } },
# ]
# unless.agreed = '\.(joblib|pkl|pickle|sav)$'
# check = "Whether this loads a tree, a forest or a boosted model that scikit-learn saved before 1.3. --model FILE tries it."
#
# [tool.repro.examples]
# start = 'import joblib, pickle; from sklearn import ensemble, linear_model'
# may_meet = ['joblib.load("model.joblib").predict(x)', 'ensemble.RandomForestClassifier().fit(x, y); pickle.load(file)']
# do_not_meet = [
#     'ensemble.RandomForestClassifier().fit(x, y).predict(x)',
#     'joblib.dump(linear_model.Ridge().fit(x, y), path); joblib.load(path).predict(x)',
#     'joblib.load("vocabulary.joblib")',
# ]
# ///
"""Loads a decision tree that was pickled before the nodes had a field for missing values, and predicts."""

import base64
import pickle
import zlib

# Written by scikit-learn 1.2.2 with NumPy 1.26.4, then compressed with zlib:
#     pickle.dumps(DecisionTreeClassifier(random_state=0).fit([[0], [1], [2], [3]], [0, 0, 1, 1]))
SAVED = """
eNqdVM1qFEEQ3tmfZDfGsAqJERFEiKyXIQaUHIQIK6gZnYOKh1ya3pne9OD80d0TXVDQQxIX+pbyHXwMH8Un8OzJWN07E3Y3EcE6TFHV9fNV
1cd8an792axZ0avybcyoSF0lGHNJEFMpmQS99pgFkYyy9DX6+8YbDSMm4ATufoaP0NOdQESKCYwA3dyP0gh0W+ZxpNCJngGTCnQnoe9JyHLF
wddXkiglkiZ5zCSxoeDVdXfai1CG4Dl63TjfsWifKzIUNFDYZvL4pFaKXja1h4yqQiBgX68Y28SQNAutZ1nQNMwSIhVVDDwc1pSNkrxA6CPE
FQhGJZuuaecvO2OFThDkhMY5p1NBK+lZW4L1DN6llGSFygslrdku10hAr6ZFko/cIBPMTYpYRVQIOgK9TAQLslQqUQQKt6pbNhD0YhpOQk4Q
8SH0nQEcw0voeY5XPwR+XbdCNcqZSalH2zD+MnltaOch+L6/e4piP15NwWDc71a4nVIDug3gM4x8TS/IgMbUXJdv9Nv1KvIIS+vL03u247UM
V3C2q7PcMV+8vCGMAe/wdX7DjMBvVgM4aGyMpxogFM8xr8go3rGLxNuRICtSJEcDl2JPeb5SA43buvHm/oPpDXwAv6eXYjZUJOBRHIK+JCyH
SmuxHAOJqThOwzPjbVeMAHNaC6DkI+hrEyqwkMy9KAv5KYKYuQK/c/4GXu0I+DP+ymuj3kXdRe2ZzOG/Mtcx8jnf826hfoGZPdQ+2ptHUHjb
uIeuvfG36rbVYmfl185E/9hpzvi7j07n5Hepy4DvtYvr/nee5d7CAY2Li69qSH4MfG/c36xS/qLnxZYuBrpLSlKSAyak/Tu17rlb7hYUA/cP
QI7Cmg==
"""

tree = pickle.loads(zlib.decompress(base64.b64decode(SAVED)))
assert tree.predict([[0], [3]]).tolist() == [0, 1]
