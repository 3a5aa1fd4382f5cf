"""Makes one call of the team's code, or leaves it out."""

from __future__ import annotations

import argparse
import contextlib
import inspect
from typing import Any, Callable

from .allowed import (
    RUNNING_METHODS,
    TRAINING_FUNCTIONS,
    full_name,
    is_a_layer,
    is_a_model,
    is_of_a_framework,
    is_of_keras,
    is_symbolic,
    keras_base,
    keras_package_of,
    may_be_called,
)
from .attempt import SliceAttempt
from .model_files import ModelFiles, uses_a_file, with_a_folder
from .stand_ins import BATCH_SIZE, FRACTION, default_options
from .unknown import ABSENT, BROKEN, NotKnown, UnknownValue, derived_from, parts_of, text_or_unknown

# These only keep their arguments, so an unknown one does no harm.
_KEEPING = (
    "builtins.append",
    "builtins.dict",
    "builtins.setattr",
    "functools.partial",
    "types.SimpleNamespace",
    "argparse.Namespace",
    "argparse.ArgumentParser",
    "argparse.set_defaults",
)
_MAKING_TEXT = ("posixpath.join", "builtins.format", "builtins.str")
_TAKING_SIZES = ("Input", "add_weight", "build", "__init__")


class SlicedCall:
    """One call at a site. `word` is the last name of what is called, as the team's code spells it."""

    def __init__(self, attempt: SliceAttempt, files: ModelFiles, site: str, word: str, function: Any) -> None:
        self._attempt = attempt
        self._files = files
        self._site = site
        self._word = word
        self._function = attempt.current(function)
        self._name = full_name(self._function)
        self._last_name = self._name.rpartition(".")[2]
        self._receiver: Any = None
        if not isinstance(self._function, UnknownValue):
            self._receiver = getattr(function, "__self__", None)

    def result(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Return what the call gives, or an unknown value."""
        function = self._function
        if isinstance(function, UnknownValue):
            if function._is_a_model and self._word in ("save", "save_weights"):
                return self._saved_in_its_place(args, kwargs)
            return self._left_out([function, args, kwargs])
        is_own = self._name.rpartition(".")[0] in self._attempt.own_modules
        if self._attempt.only_defines and self._builds_a_model():
            return self._left_out([])
        if is_own and not is_a_layer(function):
            return self._of_own_code(args, kwargs)
        if not is_own and not may_be_called(self._name):
            return self._refused(args, kwargs)
        return self._of_a_library(args, kwargs)

    def _of_a_library(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        function = self._function
        if self._name.startswith("argparse.") and self._last_name.startswith(("parse_", "add_argument")):
            return self._of_a_parser(args, kwargs)
        if self._may_be_a_training_step([args, kwargs]):
            self._attempt.trainings_left_out += 1
            return self._left_out([args, kwargs])
        if uses_a_file(self._name):
            return self._with_a_file(function, args, kwargs)
        if self._attempt.has_loose_tensors and self._joins_tensors([args, kwargs]):
            return self._left_out([BROKEN])
        if ".applications." in self._name and "weights" in inspect.signature(function).parameters:
            # Trained weights would be downloaded.
            kwargs = {**kwargs, "weights": None}
        if self._attempt.unknowns_in([args, kwargs]) and not self._keeps_its_arguments():
            return self._with_unknown_arguments(args, kwargs)
        return self.in_the_library(lambda: function(*args, **kwargs))

    def in_the_library(self, call: Callable[[], Any], **how: bool) -> Any:
        """Return what a call into a library gives. `how` is for `SliceAttempt.after_failure`."""
        attempt = self._attempt
        outer_call = attempt.library_call
        self._note_keras()

        def inside() -> Any:
            attempt.library_call = outer_call or (self._site, self._word)
            try:
                return call()
            finally:
                attempt.library_call = outer_call

        return self._outcome(inside, **how)

    def _outcome(self, call: Callable[[], Any], **how: bool) -> Any:
        attempt = self._attempt
        step = f"{self._site} {self._word}"
        attempt.started.add(step)
        try:
            return attempt.current(call())
        except NotKnown as missing:
            attempt.unfinished.add(step)
            return self._left_out([missing.value])
        except Exception as failure:
            unknown = attempt.after_failure(failure, self._site, self._word, **how)
            if unknown is None:
                raise
            return self._left_out([unknown])
        except BaseException:
            attempt.unfinished.add(step)
            raise

    def _left_out(self, reasons: list[Any]) -> UnknownValue:
        attempt = self._attempt
        attempt.unfinished.add(self._site)
        attempt.calls_left_out += 1
        unknown = derived_from(*attempt.unknowns_in(reasons))
        if is_a_layer(self._function) and not self._function.built:
            attempt.spoil(self._function, is_broken=unknown._is_broken)
        if is_of_keras(self._name) and keras_base(self._function, "Model"):
            self._note_keras()
            return UnknownValue(is_broken=unknown._is_broken, is_a_model=True)
        if any(is_symbolic(part) or _is_of_a_tensor(part) for part in parts_of(reasons)):
            return UnknownValue(is_broken=unknown._is_broken, is_of_a_tensor=True)
        return unknown

    def _note_keras(self) -> None:
        layer = keras_base(type(self._function), "Layer")
        name = layer.__module__ if layer else self._name
        if is_of_keras(f"{name}."):
            self._attempt.keras_sites.add(self._site)
            self._attempt.keras_name = keras_package_of(name)

    def _builds_a_model(self) -> bool:
        if is_a_layer(self._function) or keras_base(self._function, "Model"):
            return True
        return is_of_keras(self._name) and (".applications." in self._name or self._last_name == "Input")

    def _joins_tensors(self, arguments: Any) -> bool:
        """Return whether it makes a model of tensors, to which a stand-in is not connected."""
        makes_a_model = keras_base(self._function, "Model") or is_a_model(self._receiver)
        return bool(makes_a_model) and self._last_name != "add" and any(map(is_symbolic, parts_of(arguments)))

    def _may_be_a_training_step(self, arguments: Any) -> bool:
        """Return whether it calls a `tf.function` on data. No hook could stop a training inside that."""
        is_a_graph = self._name.startswith("tensorflow.") and self._last_name == "Function"
        return (
            is_a_graph and not self._attempt.library_call and not any(map(is_symbolic, parts_of(arguments)))
        )

    def _keeps_its_arguments(self) -> bool:
        is_an_exception = inspect.isclass(self._function) and issubclass(self._function, BaseException)
        return is_an_exception or self._name in _KEEPING

    def _of_own_code(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        value = self._outcome(lambda: self._function(*args, **kwargs))
        if is_a_layer(value):
            self._attempt.own_layers.append(value)
        return value

    def _refused(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Leave out a call that is not allowed. A model that it would have built is built all the same."""
        if self._name == "builtins.print":
            return None
        if is_of_a_framework(self._name) and self._last_name in TRAINING_FUNCTIONS:
            self._attempt.trainings_left_out += 1
        model = self._receiver
        if is_a_model(model) and self._last_name in RUNNING_METHODS and not model.built:
            data: Any = args[0] if args else kwargs.get("x")
            if type(data).__name__ == "ndarray":
                batch = data[:BATCH_SIZE]
            else:
                batch = self._attempt.guesses.batch()
            output = self.in_the_library(lambda: called_on(model, [batch]), is_a_guess=True)
            if isinstance(output, UnknownValue):
                self._attempt.spoil(model, is_broken=output._is_broken)
        return self._left_out([])

    def _of_a_parser(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if self._last_name.startswith("add_argument"):
            known = {
                name: value
                for name, value in kwargs.items()
                if name == "default" or not self._attempt.unknowns_in(value)
            }
            return self.in_the_library(lambda: self._function(*args, **known))
        options: argparse.Namespace = default_options(self._receiver)
        return (options, []) if "known" in self._last_name else options

    def _saved_in_its_place(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Save a small model as the team's code saves one that could not be built."""
        attempt = self._attempt
        call = self._files.saving_a_stand_in(self._word, args, kwargs)
        if call is None:
            return self._left_out([self._function])
        attempt.keras_sites.add(self._site)
        return self.in_the_library(call)

    def _with_a_file(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        model = self._receiver
        if is_a_model(model) and not model.built and self._last_name in ("save", "save_weights"):
            # What was left out may have built it.
            self._word = self._last_name
            return self._saved_in_its_place(args, kwargs)
        call = self._files.redirected(function, args, kwargs)
        if call is None:
            return self._left_out([args, kwargs])
        return self.in_the_library(call)

    def _unknown_text(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Return a text that has an unknown part, with as much of its end as is known."""
        unknown = self._left_out([args, kwargs])
        if self._last_name == "str":
            return args[0] if args and isinstance(args[0], UnknownValue) else unknown
        if self._last_name == "join":
            args = [str(part) + getattr(part, "_ending", "") for part in args]
        try:
            text = text_or_unknown(self._function(*args, **kwargs))
        except Exception:
            return unknown
        return text if isinstance(text, UnknownValue) else unknown

    def _on_a_guessed_tensor(self, kwargs: dict[str, Any]) -> Any:
        """Call a layer that follows one which was left out, such as another library's."""
        attempt = self._attempt
        if attempt.unknowns_in(kwargs):
            return self._left_out([kwargs])
        attempt.has_loose_tensors = True

        def call() -> Any:
            return self._function(attempt.keras().Input(shape=attempt.guesses.shape()), **kwargs)

        return self.in_the_library(call, is_a_guess=True)

    def _with_unknown_arguments(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Call Keras with guesses for what comes from absent data, where it takes sizes and settings."""
        attempt = self._attempt
        function = self._function
        unknown = derived_from(*attempt.unknowns_in([args, kwargs]))
        if self._name in _MAKING_TEXT:
            return self._unknown_text(args, kwargs)
        if is_a_layer(function) and unknown is ABSENT and len(args) == 1 and _is_of_a_tensor(args[0]):
            return self._on_a_guessed_tensor(kwargs)
        is_a_constructor = is_of_keras(self._name) and (
            inspect.isclass(function) or self._last_name in _TAKING_SIZES or ".applications." in self._name
        )
        takes_a_tensor = is_of_a_framework(self._name) and bool(args) and is_symbolic(args[0])
        makes_a_model = keras_base(function, "Model") or (is_a_model(self._receiver) and len(args) > 1)
        if unknown is not ABSENT or makes_a_model or not (is_a_constructor or takes_a_tensor):
            return self._left_out([args, kwargs])
        if "callbacks" in self._name:
            args = list(map(with_a_folder, args))
            kwargs = {name: with_a_folder(value) for name, value in kwargs.items()}
        args = [attempt.guesses.with_sizes(value) for value in args]
        kwargs = {name: attempt.guesses.with_sizes(value) for name, value in kwargs.items()}
        if not attempt.unknowns_in([args, kwargs]):
            return self.in_the_library(lambda: function(*args, **kwargs))
        if not is_a_constructor or "outputs" in kwargs:
            return self._left_out([unknown])

        def with_guesses() -> Any:
            with contextlib.suppress(ValueError, TypeError):
                positional, keywords = attempt.guesses.arguments(function, args, kwargs, attempt.guesses.size)
                return function(*positional, **keywords)
            positional, keywords = attempt.guesses.arguments(function, args, kwargs, FRACTION)
            return function(*positional, **keywords)

        # Not even the type of these arguments is known, so this call itself shows nothing.
        return self.in_the_library(with_guesses, is_judged=False)


def _is_of_a_tensor(value: Any) -> bool:
    return isinstance(value, UnknownValue) and value._is_of_a_tensor


def called_on(layer: Any, inputs: list[Any]) -> Any:
    """Call a layer as Keras does when it predicts."""
    if "training" in inspect.signature(layer.call).parameters:
        return layer(*inputs, training=False)
    return layer(*inputs)
