"""What a library says of a removal: in a warning, in a function's source, or in its docstring."""

from __future__ import annotations

import ast
import logging
import re
import warnings
from typing import Any, Iterable

from .functions import closure_of, layers, syntax_of, texts_of

REMOVED = re.compile(r"deprecat|removed|no longer|renamed|not supported in", re.IGNORECASE)
_CATEGORY = re.compile(r"Deprecat|Future|Pandas\d|RemovedIn")
_LOGGED = "THIS FUNCTION IS DEPRECATED"
# Up to an empty line, or to the entry of the next parameter.
_IN_DOCSTRING = re.compile(
    rf"(?:\.\. deprecated::[^\n]*|{_LOGGED}|^\s*DEPRECATED:)(.*?)(?:\n\s*\n|\n\s*\w+ : |\Z)", re.DOTALL
)
_SECTION = re.compile(r"\n\s*(?:Parameters|Returns|Attributes|Args:|:param )")


def deprecation_among(caught: Iterable[warnings.WarningMessage], logged: Iterable[logging.LogRecord]) -> str:
    for one in caught:
        kinds = " ".join(kind.__name__ for kind in one.category.__mro__)
        if _CATEGORY.search(kinds) or "deprecat" in str(one.message).lower():
            return str(one.message)
    return next((one.getMessage() for one in logged if "deprecated" in str(one.msg)), "")


def warning_of(function: Any) -> str:
    """The warning of a removal that every call of it gives."""
    wrapped = layers(function)
    for layer in wrapped:
        message = getattr(layer, "__deprecated__", None)
        if isinstance(message, str):
            return message
        if "warn" not in " ".join(getattr(getattr(layer, "__code__", None), "co_names", ())):
            continue
        for statement in _unconditional(layer):
            call = statement.value if isinstance(statement, ast.Expr) else None
            if isinstance(call, ast.Call) and "warn" in ast.dump(call.func):
                given = [*call.args, *(one.value for one in call.keywords)]
                text = _text(given[0], layer) if given else ""
                if REMOVED.search(text) or (text.strip("…") and _CATEGORY.search(ast.dump(call))):
                    return text
    # TensorFlow's wrapper logs its warning, and marks the docstring.
    return documented_removal(function) if wrapped[1:] and _LOGGED in str(function.__doc__) else ""


def refusal_of(function: Any) -> BaseException | None:
    """What it raises at once, if it is only still there to say that it was removed."""
    inner = layers(function)[-1]
    if not any(REMOVED.search(text) for text in texts_of(inner) if text != inner.__doc__):
        return None
    for statement in _unconditional(inner):
        raised = statement.exc if isinstance(statement, ast.Raise) else None
        if isinstance(raised, ast.Call) and raised.args and REMOVED.search(_text(raised.args[0], inner)):
            name = getattr(raised.func, "id", "Exception")
            known = {**inner.__globals__["__builtins__"], **inner.__globals__}.get(name)
            base = known if isinstance(known, type) and issubclass(known, BaseException) else Exception
            kind = type(name, (base,), {"__init__": BaseException.__init__, "__str__": BaseException.__str__})
            return kind(_text(raised.args[0], inner))  # type: ignore[no-any-return]
    return None


def documented_removal(value: Any) -> str:
    text = value.__doc__ if isinstance(getattr(value, "__doc__", None), str) else ""
    found = _IN_DOCSTRING.search(_SECTION.split(text)[0])
    return " ".join(found[1].lstrip(". ").split()) if found else ""


def keyword_notice(documented: Any, function: Any, keyword: str) -> str:
    """The sentences that call this keyword deprecated."""
    nouns = "(?:(?:keyword|parameter|argument|option) )*"
    about = re.compile(rf"\b{keyword}\W{{0,3}} {nouns}(?:is|was|has been) (?:deprecated|renamed)")
    texts = [text for layer in layers(function) for text in sorted(texts_of(layer)) if len(text) < 500]
    texts += (
        re.split(r"\n\s*\n|\n\s*\w+ : ", documented.__doc__) if isinstance(documented.__doc__, str) else []
    )
    for text in (" ".join(one.split()) for one in texts if keyword in one):
        if about.search(text):
            return re.sub(r"^.*\.\. deprecated:: \S+ ", "", text)
    return ""


def keyword_documentation(documented: Any, keyword: str) -> str:
    """What the entry of this parameter says after `.. deprecated::`, in numpydoc's style."""
    text = documented.__doc__ if isinstance(documented.__doc__, str) else ""
    entry = re.search(rf"^( *){keyword} ?:.*\n((?:\1 +.*\n|\n)*)", text, re.MULTILINE)
    found = entry and _IN_DOCSTRING.search(entry[2])
    return " ".join(found[1].split()) if found else ""


def _unconditional(function: Any) -> Iterable[ast.stmt]:
    """Its first statements, up to one that may leave it."""
    definition = syntax_of(function)
    for statement in definition.body if definition else ():
        yield statement
        if any(isinstance(one, (ast.Return, ast.Raise)) for one in ast.walk(statement)):
            break


def _text(node: ast.AST, function: Any) -> str:
    """With … for the parts that only a call would compute."""
    if isinstance(node, ast.JoinedStr):
        return "".join(_text(one, function) for one in node.values)
    if isinstance(node, ast.FormattedValue):
        return _text(node.value, function)
    if isinstance(node, ast.BinOp):
        return _text(node.left, function) + (
            _text(node.right, function) if isinstance(node.op, ast.Add) else ""
        )
    if isinstance(node, ast.Name):
        definition = syntax_of(function)
        for one in definition.body if definition else ():
            earlier = isinstance(one, ast.Assign) and one.lineno < node.lineno
            if earlier and isinstance(one, ast.Assign) and getattr(one.targets[0], "id", "") == node.id:
                return _text(one.value, function)
        value = {**function.__globals__, **closure_of(function)}.get(node.id)
        return str(value) if isinstance(value, (str, Warning)) else "…"
    try:
        return str(ast.literal_eval(node))
    except ValueError:
        return "…"
