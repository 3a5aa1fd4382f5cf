"""Values that stand in for unknown ones: guesses at absent data, and copies of what the old side computed."""

from __future__ import annotations

import argparse
import ast
import importlib
import inspect
from typing import Any

from .allowed import is_a_model, is_symbolic, keras_base
from .unknown import ABSENT, UnknownValue, parts_of

# For a required argument that is no size, such as a rate.
FRACTION = 0.25
# No program unpacks so many inputs, so a batch is not taken for several of them.
BATCH_SIZE = 7
CHANNELS = 3
LONGEST_COPY = 200
_SIZE_KEYWORDS = ("input_dim", "input_length")
_LEFT_OUT = object()


class Guesses:
    """Guesses at absent data. Each size is `size`, and one example has `rank` axes."""

    def __init__(self, size: int, rank: int) -> None:
        self.size = size
        self._rank = rank
        self.used_the_rank = False

    def shape(self) -> tuple[int, ...]:
        """Return the shape of one example."""
        self.used_the_rank = True
        if self._rank == 3:
            return (self.size, self.size, CHANNELS)
        return (self.size,) * self._rank

    def batch(self) -> Any:
        numpy = importlib.import_module("numpy")
        return numpy.ones((BATCH_SIZE, *self.shape()), "float32")

    def with_sizes(self, value: Any) -> Any:
        """Return a shape with a size for each unknown axis. Any other value is returned as it is."""
        if type(value) not in (tuple, list):
            return value
        if not all(item is None or isinstance(item, (int, UnknownValue)) for item in value):
            return value
        return type(value)(self.size if isinstance(item, UnknownValue) else item for item in value)

    def arguments(
        self, function: Any, args: list[Any], kwargs: dict[str, Any], required: float
    ) -> tuple[list[Any], dict[str, Any]]:
        """Return the arguments for a constructor of Keras's, with `required` where there is no default."""
        parameters = inspect.signature(
            function.__init__ if inspect.isclass(function) else function
        ).parameters
        names = [name for name in parameters if name != "self"]

        def filled(name: str, value: Any) -> Any:
            if not any(isinstance(part, UnknownValue) for part in parts_of(value)):
                return value
            if name.endswith("shape") and "batch" not in name:
                return self.shape()
            if name in _SIZE_KEYWORDS:
                return self.size
            if name in parameters and parameters[name].default is inspect.Parameter.empty:
                return required
            return _LEFT_OUT

        positional = []
        for name, value in zip(names, args):
            argument = filled(name, value)
            positional.append(parameters[name].default if argument is _LEFT_OUT else argument)
        keywords = {name: filled(name, value) for name, value in kwargs.items()}
        return positional, {name: value for name, value in keywords.items() if value is not _LEFT_OUT}


def default_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Return what a parser gives for an empty command line. What has to be typed is unknown."""
    options = dict(parser._defaults)
    for action in parser._actions:
        value = action.default
        if action.required or (not action.option_strings and value is None):
            value = ABSENT
        elif value == argparse.SUPPRESS:
            continue
        elif isinstance(value, str) and action.type in (int, float):
            value = action.type(value)  # type: ignore[misc, operator, unused-ignore]
        options.setdefault(action.dest, value)
    return argparse.Namespace(**options)


def description_of(value: Any) -> list[Any] | None:
    """Return what the other side needs to make a value like this one, or None if it cannot."""
    if is_a_model(value):
        return ["model"]
    is_a_weight = keras_base(type(value), "Variable") or type(value).__name__ == "ResourceVariable"
    if is_symbolic(value) or is_a_weight:
        try:
            shape = list(value.shape)
        except (TypeError, ValueError):
            return None
        dtype = getattr(value.dtype, "name", value.dtype)
        if is_a_weight:
            return ["weight", shape, dtype]
        # One without a batch, such as what `tf.shape` gives, is no tensor once the line is ported.
        return ["tensor", shape[1:], dtype] if shape[:1] == [None] else None
    if all(type(part) in (int, type(None), tuple, list) for part in parts_of(value)):
        text = repr(value)
        return ["literal", text] if len(text) <= LONGEST_COPY else None
    return None


def made_like(description: list[Any], keras: Any) -> Any:
    """Return a value of this side's that fits what `description_of` said on the other."""
    sort, *details = description
    if sort == "model":
        return UnknownValue(is_broken=True, is_a_model=True)
    if sort == "literal":
        return ast.literal_eval(details[0])
    shape, dtype = details
    if sort == "weight":
        return keras.layers.Layer().add_weight(name="weight", shape=shape, dtype=dtype, initializer="zeros")
    return keras.Input(shape=tuple(shape), dtype=dtype)


def smallest_model(keras: Any) -> Any:
    """Return a model that is built, to try the name and the options with which another one is saved."""
    given = keras.Input(shape=(1,))
    return keras.Model(given, keras.layers.Dense(1)(given))
