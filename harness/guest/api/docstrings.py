"""Reads the class of a function's result from its docstring, in numpydoc's or Sphinx's style."""

from __future__ import annotations

import builtins
import inspect
import re
from dataclasses import replace
from typing import Any

from .objects import LiveInstance, Referents, find_loaded, instance_of, only_class_named, package_of

_RETURNS_SECTION = re.compile(r"^Returns\n-{3,}\n(.*?)(?=^\S[^\n]*\n-{3,}$|\Z)", re.M | re.S)
_SPHINX_TYPE = re.compile(
    r"^:rtype: *(.+)|^:returns?: +(?:An?|The) +(:[\w:]+:`[^`]+`)(?: object| instance)?\.?$", re.M
)
_ROLE = re.compile(r":[\w:]+:(?=`)")
_BETWEEN_ALTERNATIVES = re.compile(r",? or |, | \| ")
_FILLER = re.compile(r"\b(?:(?:an?|another) )?(?:subclass|instance) of |(?<=\w) (?:object|instance)\b")
_CONTAINER = re.compile(r"(\w+) of (\S+)")


def documented_result(function: Any) -> Referents:
    """Return what the function's docstring says that it gives."""
    docstring = getattr(function, "__doc__", None)
    if not isinstance(docstring, str):
        return [None]
    package = package_of(function)
    entries = [_instances_in(text, package) for text in _result_types(inspect.cleandoc(docstring))]
    if len(entries) == 1:
        return entries[0]
    if entries:
        return [LiveInstance(tuple, "builtins.tuple", is_inferred=True, parts=entries)]
    return [None]


def _result_types(docstring: str) -> list[str]:
    """Return the text of the type of each result."""
    section = _RETURNS_SECTION.search(docstring)
    if section:
        headings = [line for line in section[1].split("\n") if line[:1].strip()]
        return [heading.rpartition(" : ")[2] for heading in headings]
    field = _SPHINX_TYPE.search(docstring)
    return [field[1] or field[2]] if field else []


def _instances_in(text: str, package: str) -> Referents:
    plain = _ROLE.sub("", text).replace("`", "").replace("~", "").strip().rstrip(".")
    plain = _FILLER.sub("", plain)
    alternatives = [name for name in _BETWEEN_ALTERNATIVES.split(plain) if name != "None"]
    return [_instance_named(name, package) for name in alternatives] or [None]


def _instance_named(text: str, package: str) -> LiveInstance | None:
    container = _CONTAINER.fullmatch(text)
    if container:
        instance = _instance_named(container[1], package)
        return instance and replace(instance, items=[_instance_named(container[2], package)])
    name = text.rpartition(".")[2]
    if not re.fullmatch(r"[\w.]+", text):
        return None
    if name in ("array", "ndarray"):
        cls = find_loaded("numpy.ndarray")
    else:
        cls = find_loaded(text) or find_loaded(package + text) or getattr(builtins, text, None)
        cls = cls or find_loaded(f"{package}.{name}") or only_class_named(package, name)
    instance = instance_of(cls)
    return instance and replace(instance, is_inferred=True)
