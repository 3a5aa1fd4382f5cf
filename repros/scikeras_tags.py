# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.19.0", "scikeras==0.13.0", "scikit-learn==1.6.1"]
#
# [tool.uv]
# exclude-newer = "2025-07-02T23:59:59Z"
#
# [tool.repro]
# title = "Beside scikit-learn 1.6, a SciKeras model cannot be searched or cross-validated"
# source = "https://github.com/adriangb/scikeras/issues/332"
# # No frame is SciKeras's, so another wrapper with this fault, such as XGBoost's, matches too.
# signature = '''AttributeError: .*'super' object has no attribute '__sklearn_tags__''''
# applies = { tensorflow = ">=2.15", scikeras = ">=0.12" }
# affected = { scikit-learn = ">=1.6,<1.7" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.older-sklearn]
# summary = "Pin scikit-learn<1.6."
# dependencies = ["scikit-learn<1.6"]
#
# [tool.repro.uses]
# all = [
#     { any = [
#         { name = ["sklearn.model_selection.*SearchCV", "sklearn.model_selection.cross_val*"], with."estimator|0".name = "scikeras.wrappers.Keras*" },
#         { name = ["sklearn.pipeline.*", "sklearn.model_selection.*SearchCV", "sklearn.model_selection.cross_val*", "sklearn.ensemble.*"], possibly = true },
#     ] },
#     "scikeras.wrappers.Keras*",
# ]
# check = "Whether a SciKeras model is handed to scikit-learn, as in a search or a pipeline."
#
# [tool.repro.examples]
# start = 'from scikeras.wrappers import KerasClassifier; from sklearn import model_selection'
# meet = [
#     'model = KerasClassifier(build); model_selection.GridSearchCV(estimator=model, param_grid=grid)',
#     'model_selection.cross_val_score(KerasClassifier(build), x, y)',
# ]
# may_meet = ['from sklearn.pipeline import make_pipeline; make_pipeline(scaler, KerasClassifier(build))']
# do_not_meet = ['KerasClassifier(build).fit(*model_selection.train_test_split(x, y)[::2])']
# ///
"""Searches a grid of one point with a Keras classifier."""

import numpy as np
import tensorflow as tf
from scikeras.wrappers import KerasClassifier
from sklearn.model_selection import GridSearchCV


def build():
    return tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1, activation="sigmoid")])


labels = np.array([0, 1] * 4)
classifier = KerasClassifier(build, loss="binary_crossentropy", verbose=0)
search = GridSearchCV(classifier, {"epochs": [1]}, cv=2, refit=False, error_score="raise")
search.fit(labels.reshape(-1, 1).astype("float32"), labels)
assert 0 <= search.best_score_ <= 1
