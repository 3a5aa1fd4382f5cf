"""Cross-validate a ridge regression and record each fold."""

from _tracking import Run
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold

X, y = load_diabetes(return_X_y=True)
run = Run("ridge")
print(f"run {run.id} logs to {run.path}")
errors = []
for fold, (train, test) in enumerate(KFold(4, shuffle=True, random_state=1).split(X)):
    model = Ridge(alpha=0.1).fit(X[train], y[train])
    errors.append(mean_absolute_error(y[test], model.predict(X[test])))
    run.log(fold=fold, mae=errors[-1])
print("MAE by fold:", errors)
