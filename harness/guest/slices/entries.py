"""Runs one entry: a program, or a function or a layer that no program has reached."""

from __future__ import annotations

import ast
import importlib
import inspect
import random
import re
import sys
from typing import Any

from .allowed import is_a_layer, is_of_keras, keras_base, keras_package_of
from .attempt import SliceAttempt
from .calls import SlicedCall, called_on
from .own_code import OwnCodeRunner
from .stand_ins import FRACTION
from .unknown import ABSENT

_NAME_OF_A_RATE = re.compile("rate|drop|prob")


def run_entry(entry: dict[str, Any], attempt: SliceAttempt, *, inputs_are_a_pair: bool) -> None:
    """Run an entry of the order. All that it shows is in `attempt`."""
    runner = OwnCodeRunner(attempt)
    runner.install(entry["first_folders"], entry["last_folders"])
    # Both sides have to draw the same architecture.
    random.seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)
    if entry["sort"] == "program":
        runner.run(entry["files"], "__main__", entry["package"])
        return
    attempt.only_defines = True
    if entry["module"] and attempt.runs_own_code:
        module = importlib.import_module(entry["module"])
    else:
        module = runner.run(entry["files"], "_repro_module", entry["package"])
    attempt.only_defines = False
    if entry["sort"] == "function":
        _call_function(entry, attempt, runner, module)
    else:
        _build_layer(entry, attempt, runner, module, inputs_are_a_pair=inputs_are_a_pair)


def _call_function(entry: dict[str, Any], attempt: SliceAttempt, runner: OwnCodeRunner, module: Any) -> None:
    site = entry["site"]
    function = attempt.functions.get(site)
    if function is None:
        return
    arguments = _arguments(function, entry["arguments"], ABSENT)
    owner = vars(module).get(entry["owner"])
    if inspect.isclass(owner) and "self" in arguments:
        if keras_base(owner, "Layer"):
            return
        arguments["self"] = runner.hooks.call(site, "owner", owner)(**_arguments(owner, {}, ABSENT))
    runner.hooks.call(site, "entry", function)(**arguments)


def _build_layer(
    entry: dict[str, Any],
    attempt: SliceAttempt,
    runner: OwnCodeRunner,
    module: Any,
    *,
    inputs_are_a_pair: bool,
) -> None:
    site = entry["site"]
    class_: Any = vars(module).get(entry["name"])
    modules = [base.__module__ for base in class_.__mro__] if inspect.isclass(class_) else []
    of_keras = [name for name in modules if is_of_keras(f"{name}.")]
    if not of_keras:
        return
    attempt.keras_name = keras_package_of(of_keras[0])
    attempt.keras_sites.add(f"{site} entry")
    arguments = _arguments(class_.__init__, entry["arguments"], attempt.guesses.size)
    arguments.pop("self", None)
    for name, value in arguments.items():
        if (
            value == attempt.guesses.size
            and entry["arguments"].get(name) is None
            and _NAME_OF_A_RATE.search(name)
        ):
            arguments[name] = FRACTION
    layer = runner.hooks.call(site, "entry", class_)(**arguments)
    # A callback or a metric is only made. Keras 2 counts a metric among the layers.
    if not is_a_layer(layer) or keras_base(class_, "Metric"):
        return

    def new_input() -> Any:
        # The team's own code may never give its layer a symbolic tensor, which Keras is stricter about.
        if entry["is_called"] or keras_base(class_, "Model"):
            return attempt.guesses.batch()
        return attempt.keras().Input(shape=attempt.guesses.shape())

    required = [name for name in _arguments(layer.call, {}, None) if name not in ("training", "mask")]
    inputs: list[Any] = [new_input() for _ in required]
    if inputs_are_a_pair:
        inputs[:1] = [[new_input(), new_input()]]
    call = SlicedCall(attempt, runner.hooks.files, site, "call", layer)
    call.in_the_library(lambda: called_on(layer, inputs), is_a_guess=True)


def _arguments(function: Any, given: dict[str, str | None], otherwise: Any) -> dict[str, Any]:
    """Return the arguments that the team's own call gives as literals, and `otherwise` for required ones."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        literal = given.get(name)
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if literal is not None:
            arguments[name] = ast.literal_eval(literal)
        elif parameter.default is parameter.empty:
            arguments[name] = otherwise
        elif name in given:
            arguments[name] = ABSENT
    return arguments
