"""A stand-in for Keras that computes only shapes. keras_3/ has what a later release refuses."""

import contextlib
import os
from types import SimpleNamespace

__version__ = "2.0"


def is_strict():
    return __version__ != "2.0" and os.environ.get("TF_USE_LEGACY_KERAS") != "1"


class OldShape(tuple):
    def as_list(self):
        return list(self)

    @property
    def rank(self):
        return len(self)


class KerasTensor:
    dtype = "float32"

    def __init__(self, shape):
        self.shape = tuple(shape) if is_strict() else OldShape(shape)


def Input(shape, dtype=None):
    return KerasTensor((None, *shape))


def square(tensor):
    if is_strict():
        raise ValueError("A KerasTensor cannot be squared.")
    return KerasTensor(tensor.shape)


class Layer:
    built = False

    def __call__(self, inputs):
        if not self.built:
            self.build(inputs.shape)
            self.built = True
        with contextlib.suppress(Exception):
            self.describe()
        return self.call(inputs)

    def build(self, shape):
        pass

    def describe(self):
        pass

    def call(self, inputs):
        return inputs


class Dense(Layer):
    def __init__(self, units, name=None):
        self.units = units

    def call(self, inputs):
        return KerasTensor((*inputs.shape[:-1], self.units))


class Fifths(Layer):
    def build(self, shape):
        if is_strict() and shape[-1] % 5:
            raise ValueError(f"{shape[-1]} is no multiple of 5.")


class Steps(Layer):
    def build(self, shape):
        if is_strict() and len(shape) < 3:
            raise ValueError("It needs a sequence.")


class Model(Layer):
    def __init__(self, inputs=None, outputs=None):
        self.built = outputs is not None
        if not is_strict():
            self.history = None

    def fit(self, *data):
        raise SystemExit("A slice must not train.")

    def save(self, filepath):
        with open(filepath, "w") as file:
            file.write("a model")

    def save_weights(self, filepath):
        if is_strict() and not filepath.endswith(".weights.h5"):
            raise ValueError(f"{filepath} must end in .weights.h5")
        self.save(filepath)

    def load_weights(self, filepath):
        open(filepath).close()


def load_model(filepath):
    open(filepath).close()
    if is_strict():
        raise ValueError("It cannot be loaded.")


layers = SimpleNamespace(Layer=Layer, Dense=Dense, Fifths=Fifths, Steps=Steps)
