"""Loads and feeds a pickled estimator of scikit-learn or its kind, for models.py."""

from __future__ import annotations

import importlib
import importlib.util
import pickle
import sys
from pathlib import Path
from typing import Any, Iterator

ROWS = 64
_METHODS = ("predict", "predict_proba", "transform")


class Estimator:
    """Its inputs are a column each where it knows their names, and else one array."""

    def __init__(self, path: Path, own: dict[str, Any]) -> None:
        # A class of the script that saved it is pickled as one of __main__.
        for name, one in own.items():
            vars(sys.modules["__main__"]).setdefault(name, one)
        self.how = "joblib.load" if importlib.util.find_spec("joblib") else "pickle.load"
        with open(path, "rb") as file:
            self._loaded = (importlib.import_module("joblib") if self.how == "joblib.load" else pickle).load(
                file
            )

    @property
    def _model(self) -> Any:
        """It may be saved in a dictionary or a tuple, beside its scaler or its settings."""
        loaded = self._loaded
        held = (
            loaded.values() if type(loaded) is dict else loaded if type(loaded) in (list, tuple) else [loaded]
        )
        for method in _METHODS:
            for one in held:
                if hasattr(one, method) and hasattr(one, "fit"):
                    return one
        raise ValueError(f"it holds a {type(loaded).__name__}, and no estimator")

    def names(self) -> list[str]:
        return list(getattr(self._model, "feature_names_in_", ()))

    def made_up_inputs(self, np: Any) -> list[Any]:
        """Categories and words that it knows, and numbers of many sizes, so that trees take many ways."""
        random, model, parts = np.random.RandomState(0), self._model, list(_parts(self._model))
        words = sorted({word for one in parts for word in getattr(one, "vocabulary_", ())})
        texts = np.array([" ".join(random.choice(words, 5)) for _ in range(ROWS)]) if words else None
        width = getattr(model, "n_features_in_", None) or getattr(model, "n_features_", None)
        if not width and words:
            return [texts]
        if not width:
            raise ValueError("the model does not say what it takes")
        numbers = random.uniform(0, 1, (ROWS, width)) * 10.0 ** random.randint(0, 4, (ROWS, 1))
        known = {name: texts for one in parts for name in _text_columns(one)}
        for one in parts:
            for name, categories in zip(_names_in(one, parts), getattr(one, "categories_", ())):
                known[name] = np.array(random.choice(categories, ROWS).tolist())
        return [known.get(name, numbers[:, at]) for at, name in enumerate(self.names())] or [numbers]

    def answers(self, arrays: list[Any]) -> list[Any]:
        given, names = arrays[0], self.names()
        if names:
            columns = arrays if given.ndim == 1 else given.T
            given = importlib.import_module("pandas").DataFrame(dict(zip(names, columns)))
        answers = [getattr(self._model, name)(given) for name in _METHODS if hasattr(self._model, name)]
        return [one.toarray() if hasattr(one, "toarray") else one for one in answers]


def _parts(model: Any) -> Iterator[Any]:
    """Itself, and what a pipeline, a search or a transformer of columns is made of."""
    yield model
    for name in ("steps", "transformers_", "transformer_list"):
        for _, inner, *_ in getattr(model, name, ()):
            yield from _parts(inner)
    if hasattr(model, "best_estimator_"):
        yield from _parts(model.best_estimator_)


def _names_in(encoder: Any, parts: list[Any]) -> list[str]:
    """One that follows an imputer got an array, so the names are its pipeline's."""
    around = [one for one in parts if any(step is encoder for _, step in getattr(one, "steps", ()))]
    return next(
        (list(one.feature_names_in_) for one in (encoder, *around) if hasattr(one, "feature_names_in_")), []
    )


def _text_columns(model: Any) -> list[str]:
    """A transformer of columns gives a vectorizer one column, by its bare name."""
    return [columns for _, _, columns in getattr(model, "transformers_", ()) if isinstance(columns, str)]
