"""Answers whether a model, such as one of pydantic's, can be made without some of its fields."""

from __future__ import annotations

import importlib
from typing import Any, Optional

from .objects import LiveObject, Referent, StepResult, attempt, failed, passed, unknown

_HINTS = {"optional": Optional[int], "any": Any}
_SIGNS_OF_A_MODEL = ("__fields__", "model_fields")


def made_without(base: Referent, fields: list[list[Any]]) -> StepResult:
    """Define a subclass with just these fields, and call it without arguments.

    Each field is its name, its sort of hint, and the dotted name of the function that describes it, or "".
    """
    if not isinstance(base, LiveObject) or not isinstance(base.value, type):
        return unknown()
    cls = base.value
    if not any(hasattr(cls, sign) for sign in _SIGNS_OF_A_MODEL):
        return unknown()
    required = []
    failure = None
    for name, hint, describer in fields:
        model = attempt(_model_with_field, cls, name, _HINTS[hint], describer)
        if model.failure:
            return unknown()
        refusal = attempt(model.value).failure
        if refusal and name in str(refusal):
            required.append(f"`{name}`")
            failure = refusal
    if failure is None:
        return passed(base.label, lambda: [None])
    message = f"{type(failure).__name__}: Field required: {', '.join(required)}"
    answer = failed(base.label, failure, hint=f"Use `= None` as the default of {', '.join(required)}.").answer
    return StepResult({**answer, "message": message})


def _model_with_field(base: type, name: str, hint: Any, describer: str) -> Any:
    namespace = {"__annotations__": {name: hint}, "__module__": __name__, "__qualname__": "Model"}
    if describer:
        module, _, function = describer.rpartition(".")
        namespace[name] = getattr(importlib.import_module(module), function)()
    metaclass: Any = type(base)
    return metaclass("Model", (base,), namespace)
