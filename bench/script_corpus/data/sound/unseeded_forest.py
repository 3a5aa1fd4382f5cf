"""Train a quick baseline on a random split."""

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split

cancer = load_breast_cancer(as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(cancer.data, cancer.target, test_size=0.3)
forest = RandomForestClassifier(n_estimators=30).fit(X_train, y_train)
accuracy = forest.score(X_test, y_test)
importance = pd.Series(forest.feature_importances_, index=X_train.columns).nlargest(5)

print(f"train {len(X_train)}, test {len(X_test)}, accuracy {accuracy:.2f}")
print(confusion_matrix(y_test, forest.predict(X_test)))
print(importance)
