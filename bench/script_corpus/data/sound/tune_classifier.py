"""Pick the regularisation of a wine classifier and save the model."""

import json
from datetime import datetime

import joblib
import sklearn
from sklearn.datasets import load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import classification_report
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = load_wine(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=3)
pipeline = make_pipeline(StandardScaler(), RidgeClassifier())
search = GridSearchCV(pipeline, {"ridgeclassifier__alpha": [0.1, 10.0, 1000.0]}, cv=3, verbose=2)
search.fit(X_train, y_train)
predicted = search.predict(X_test)
print(search.best_estimator_)
print(classification_report(y_test, predicted))

joblib.dump(search.best_estimator_, "wine.joblib")
card = {
    "trained_at": datetime.now().isoformat(),
    "sklearn": sklearn.__version__,
    "params": search.best_params_,
    "cv_accuracy": search.best_score_,
    "refit_seconds": search.refit_time_,
}
with open("model_card.json", "w") as file:
    json.dump(card, file, indent=2)
