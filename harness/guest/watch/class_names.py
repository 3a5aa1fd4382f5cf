"""Recognises a library's values by the names of their classes, so that no library has to be imported."""

from __future__ import annotations

KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")
MODEL_CLASSES = {*(f"{package}.Layer" for package in KERAS_PACKAGES), "torch.Module"}

_names_by_class: dict[type, frozenset[str]] = {}


def class_names_of(value: object) -> frozenset[str]:
    """Return the value's class and its bases, each as its top package and its name: `pandas.Series`."""
    value_class = type(value)
    if value_class not in _names_by_class:
        _names_by_class[value_class] = frozenset(map(_short_name, value_class.__mro__))
    return _names_by_class[value_class]


def is_model(value: object) -> bool:
    """Return whether this is a model or a layer of Keras or PyTorch."""
    return bool(class_names_of(value) & MODEL_CLASSES)


def _short_name(value_class: type) -> str:
    package = str(value_class.__module__).partition(".")[0]
    return f"{package}.{value_class.__name__}"
