"""Loads and feeds a pickled estimator of scikit-learn or its kind, for models.py."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any, Iterator

ROWS = 64
WORDS_PER_TEXT = 5
_ANSWERING_METHODS = ("predict", "predict_proba", "transform")


class Estimator:
    """A loaded estimator. Its inputs are a column each where it knows their names, and else one array."""

    def __init__(self, path: Path, own_definitions: dict[str, Any]) -> None:
        # A class of the script that saved it is pickled as one of __main__.
        for name, definition in own_definitions.items():
            vars(sys.modules["__main__"]).setdefault(name, definition)
        loading_module = "joblib" if importlib.util.find_spec("joblib") else "pickle"
        self.loader = f"{loading_module}.load"
        with open(path, "rb") as file:
            self._loaded = importlib.import_module(loading_module).load(file)

    @property
    def _model(self) -> Any:
        """The estimator, which may be saved in a dictionary or a tuple, beside its scaler or its settings."""
        if type(self._loaded) is dict:
            candidates = list(self._loaded.values())
        elif type(self._loaded) in (list, tuple):
            candidates = list(self._loaded)
        else:
            candidates = [self._loaded]
        for method in _ANSWERING_METHODS:
            for candidate in candidates:
                if hasattr(candidate, method) and hasattr(candidate, "fit"):
                    return candidate
        raise ValueError(f"it holds a {type(self._loaded).__name__}, and no estimator")

    def input_names(self) -> list[str]:
        """Return the names of the columns that it was fitted on, if it knows them."""
        return list(getattr(self._model, "feature_names_in_", ()))

    def make_up_inputs(self, np: Any) -> list[Any]:
        """Make inputs of the categories and words that it knows, and of numbers."""
        random = np.random.RandomState(0)
        model = self._model
        parts = list(_parts_of(model))
        words = sorted({word for part in parts for word in getattr(part, "vocabulary_", ())})
        texts = None
        if words:
            texts = np.array([" ".join(random.choice(words, WORDS_PER_TEXT)) for _ in range(ROWS)])
        width = getattr(model, "n_features_in_", None) or getattr(model, "n_features_", None)
        if not width and words:
            return [texts]
        if not width:
            raise ValueError("the model does not say what it takes")

        # The numbers are of many sizes, so that trees take many ways.
        numbers = random.uniform(0, 1, (ROWS, width)) * 10.0 ** random.randint(0, 4, (ROWS, 1))
        columns = {name: texts for part in parts for name in _text_columns(part)}
        for part in parts:
            for name, categories in zip(_input_names_of(part, parts), getattr(part, "categories_", ())):
                columns[name] = np.array(random.choice(categories, ROWS).tolist())
        names = self.input_names()
        if not names:
            return [numbers]
        return [columns.get(name, numbers[:, index]) for index, name in enumerate(names)]

    def predict(self, arrays: list[Any]) -> list[Any]:
        """Return a dense answer from each answering method that it has."""
        inputs = arrays[0]
        names = self.input_names()
        if names:
            columns = arrays if inputs.ndim == 1 else inputs.T
            inputs = importlib.import_module("pandas").DataFrame(dict(zip(names, columns)))
        model = self._model
        answers = [getattr(model, method)(inputs) for method in _ANSWERING_METHODS if hasattr(model, method)]
        return [answer.toarray() if hasattr(answer, "toarray") else answer for answer in answers]


def _parts_of(model: Any) -> Iterator[Any]:
    """Yield the model, and what a pipeline, a search or a transformer of columns is made of."""
    yield model
    for attribute in ("steps", "transformers_", "transformer_list"):
        for _, part, *_ in getattr(model, attribute, ()):
            yield from _parts_of(part)
    if hasattr(model, "best_estimator_"):
        yield from _parts_of(model.best_estimator_)


def _input_names_of(encoder: Any, parts: list[Any]) -> list[str]:
    """Return the names of an encoder's columns.

    One that follows an imputer got an array, so the names are its pipeline's.
    """
    pipelines = [part for part in parts if any(step is encoder for _, step in getattr(part, "steps", ()))]
    for part in (encoder, *pipelines):
        if hasattr(part, "feature_names_in_"):
            return list(part.feature_names_in_)
    return []


def _text_columns(model: Any) -> list[str]:
    """Return the text columns of a transformer of columns, which gives a vectorizer one bare name."""
    return [columns for _, _, columns in getattr(model, "transformers_", ()) if isinstance(columns, str)]
