"""Reads what a library says of a removal: in a warning, in a function's source, or in its docstring."""

from __future__ import annotations

import ast
import logging
import re
import warnings
from typing import Any, Iterable, Iterator

from .functions import body_of, closure_of, layers_of, strings_in, unwrapped

REMOVED = re.compile(r"deprecat|removed|no longer|renamed|not supported in", re.IGNORECASE)
_REMOVAL_CATEGORY = re.compile(r"Deprecat|Future|Pandas\d|RemovedIn")
_TENSORFLOW_MARK = "THIS FUNCTION IS DEPRECATED"
# A notice goes up to an empty line, or to the entry of the next parameter.
_DOCSTRING_NOTICE = re.compile(
    rf"(?:\.\. deprecated::[^\n]*|{_TENSORFLOW_MARK}|^\s*DEPRECATED:)(.*?)(?:\n\s*\n|\n\s*\w+ : |\Z)",
    re.DOTALL,
)
_DOCSTRING_SECTION = re.compile(r"\n\s*(?:Parameters|Returns|Attributes|Args:|:param )")
# It stands for the parts of a message that only a call would compute.
_GAP = "…"


def deprecation_among(caught: Iterable[warnings.WarningMessage], logged: Iterable[logging.LogRecord]) -> str:
    """Return the first warning or log message that announces a removal, or else ""."""
    for warning in caught:
        categories = " ".join(category.__name__ for category in warning.category.__mro__)
        if _REMOVAL_CATEGORY.search(categories) or "deprecat" in str(warning.message).lower():
            return str(warning.message)
    for record in logged:
        if "deprecated" in str(record.msg):
            return record.getMessage()
    return ""


def warning_of(function: Any) -> str:
    """Return the warning of a removal that every call of the function gives, or else ""."""
    layers = layers_of(function)
    for layer in layers:
        message = getattr(layer, "__deprecated__", None)
        if isinstance(message, str):
            return message
        message = _unconditional_warning(layer)
        if message:
            return message
    # TensorFlow's wrapper logs its warning, and marks the docstring.
    if len(layers) > 1 and _TENSORFLOW_MARK in str(function.__doc__):
        return documented_removal(function)
    return ""


def _unconditional_warning(function: Any) -> str:
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    if "warn" not in " ".join(names):
        return ""
    for statement in _unconditional_statements(function):
        if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
            continue
        call = statement.value
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if arguments and "warn" in ast.dump(call.func):
            message = _message_of(arguments[0], function)
            if REMOVED.search(message) or (message.strip(_GAP) and _REMOVAL_CATEGORY.search(ast.dump(call))):
                return message
    return ""


def refusal_of(function: Any) -> BaseException | None:
    """Return what the function raises at once, if it is only still there to say that it was removed."""
    inner = unwrapped(function)
    if not any(REMOVED.search(text) for text in strings_in(inner) if text != inner.__doc__):
        return None
    for statement in _unconditional_statements(inner):
        if isinstance(statement, ast.Raise) and isinstance(statement.exc, ast.Call) and statement.exc.args:
            message = _message_of(statement.exc.args[0], inner)
            if REMOVED.search(message):
                return _imitate_exception(getattr(statement.exc.func, "id", "Exception"), message, inner)
    return None


def _imitate_exception(class_name: str, message: str, function: Any) -> BaseException:
    """Make an exception of a class that the function names, without running that class's own code."""
    base = {**function.__globals__["__builtins__"], **function.__globals__}.get(class_name)
    if not isinstance(base, type) or not issubclass(base, BaseException):
        base = Exception
    cls = type(class_name, (base,), {"__init__": BaseException.__init__, "__str__": BaseException.__str__})
    return cls(message)  # type: ignore[no-any-return]


def documented_removal(value: Any) -> str:
    """Return the notice of a removal in the opening of the value's docstring, or else ""."""
    opening = _DOCSTRING_SECTION.split(_docstring_of(value))[0]
    notice = _DOCSTRING_NOTICE.search(opening)
    if not notice:
        return ""
    return " ".join(notice[1].lstrip(". ").split())


def keyword_notice(callee: Any, function: Any, keyword: str) -> str:
    """Return the sentences that call this keyword deprecated, in the function or the callee's docstring."""
    nouns = "(?:(?:keyword|parameter|argument|option) )*"
    deprecation = re.compile(rf"\b{keyword}\W{{0,3}} {nouns}(?:is|was|has been) (?:deprecated|renamed)")
    texts = []
    for layer in layers_of(function):
        texts += [text for text in sorted(strings_in(layer)) if len(text) < 500]
    texts += re.split(r"\n\s*\n|\n\s*\w+ : ", _docstring_of(callee))
    for text in texts:
        if keyword in text:
            on_one_line = " ".join(text.split())
            if deprecation.search(on_one_line):
                return re.sub(r"^.*\.\. (?:deprecated|version\w+):: \S+ ", "", on_one_line)
    return ""


def keyword_documentation(callee: Any, keyword: str) -> str:
    """Return the first of the `keyword_notices`, or else ""."""
    return next(iter(keyword_notices(callee, keyword)), "")


def keyword_notices(callee: Any, keyword: str) -> list[str]:
    """Return what the entry of this parameter says after each `.. deprecated::`, in numpydoc's style."""
    entry = re.search(rf"^( *){keyword} ?:.*\n((?:\1 +.*\n|\n)*)", _docstring_of(callee), re.MULTILINE)
    if not entry:
        return []
    return [" ".join(notice.split()) for notice in _DOCSTRING_NOTICE.findall(entry[2])]


def _docstring_of(value: Any) -> str:
    docstring = getattr(value, "__doc__", None)
    return docstring if isinstance(docstring, str) else ""


def _unconditional_statements(function: Any) -> Iterator[ast.stmt]:
    """Yield the function's first statements, up to one that may leave it."""
    for statement in body_of(function):
        yield statement
        if any(isinstance(node, (ast.Return, ast.Raise)) for node in ast.walk(statement)):
            break


def _message_of(node: ast.AST, function: Any) -> str:
    """Return the text of an expression in the function, with a gap for each part that is not known."""
    if isinstance(node, ast.JoinedStr):
        return "".join(_message_of(part, function) for part in node.values)
    if isinstance(node, ast.FormattedValue):
        return _message_of(node.value, function)
    if isinstance(node, ast.BinOp):
        message = _message_of(node.left, function)
        if isinstance(node.op, ast.Add):
            message += _message_of(node.right, function)
        return message
    if isinstance(node, ast.Name):
        return _message_in_variable(node, function)
    try:
        return str(ast.literal_eval(node))
    except ValueError:
        return _GAP


def _message_in_variable(variable: ast.Name, function: Any) -> str:
    for statement in body_of(function):
        if not isinstance(statement, ast.Assign) or statement.lineno >= variable.lineno:
            continue
        if getattr(statement.targets[0], "id", "") == variable.id:
            return _message_of(statement.value, function)
    value = {**function.__globals__, **closure_of(function)}.get(variable.id)
    if isinstance(value, (str, Warning)):
        return str(value)
    return _GAP
