"""Reads the fields of a class that may be a data model, such as one of pydantic's."""

import ast
from collections.abc import Callable, Collection, Iterator

from harness.analysis.names.definitions import Class, DeclaredField
from harness.analysis.names.values import LibraryValue, OpenField, Unfilled, Value
from harness.analysis.source.parsing import last_name, parse_code

# The methods that make a model from one mapping.
MAKERS_FROM_A_MAPPING = ("parse_obj", "model_validate")
_WHOLE_MODEL_VALIDATORS = ("root_validator", "model_validator")


def declared_fields(node: ast.ClassDef, value_of: Callable[[ast.expr], Value]) -> dict[str, DeclaredField]:
    """Return the fields that a class's own body declares."""
    fields = {}
    for statement in node.body:
        match statement:
            case ast.AnnAssign(ast.Name(name), annotation, default) if not name.startswith("_"):
                alias = _alias_in(default) or name
                fields[name] = DeclaredField(alias, annotation, _open_field(name, statement, value_of))
    return fields


def may_fill_itself(node: ast.ClassDef) -> bool:
    """Return whether a class has code that sees a call's data before its fields are checked."""
    functions = [statement for statement in node.body if isinstance(statement, ast.FunctionDef)]
    if any(function.name in ("__init__", "__new__") for function in functions):
        return True
    decorators = [decorator for function in functions for decorator in function.decorator_list]
    return any(
        last_name(decorator) in _WHOLE_MODEL_VALIDATORS and _comes_first(decorator)
        for decorator in decorators
    )


def unfilled(own_class: Class, given: Collection[str] | None) -> Unfilled | None:
    """Return the making of a model from fields with these names, or None if that leaves none open.

    `given` is None where the names are not known.
    """
    lineage = own_class.lineage()
    bases = [base for heir in lineage for base in heir.bases if not isinstance(base, Class)]
    base = bases[0] if len(bases) == 1 else None
    if not isinstance(base, LibraryValue) or any(heir.is_decorated or heir.fills_itself for heir in lineage):
        return None
    fields = {name: field for heir in reversed(lineage) for name, field in heir.fields.items()}
    names = set(given or ())
    left_open = [
        field.if_left_out
        for name, field in fields.items()
        if field.if_left_out and names.isdisjoint([name, field.alias])
    ]
    if not left_open:
        return None
    # A name that is no field's may be an alias from the class's settings.
    are_all_known = given is not None and names <= {*fields, *(field.alias for field in fields.values())}
    return Unfilled(base, left_open, is_sure=are_all_known)


def _open_field(
    name: str, statement: ast.AnnAssign, value_of: Callable[[ast.expr], Value]
) -> OpenField | None:
    """Return a field that has no default, if its annotation allows None."""
    allowed = set(_alternatives_in(statement.annotation))
    if allowed.isdisjoint(["None", "Any"]):
        return None
    hint = "any" if "Any" in allowed else "optional"
    match statement.value:
        case None:
            return OpenField(name, hint, "")
        case ast.Call(function, [], keywords) if last_name(function) == "Field":
            describer = value_of(function)
            has_a_default = any(keyword.arg in (None, "default", "default_factory") for keyword in keywords)
            if isinstance(describer, LibraryValue) and describer.names and not has_a_default:
                return OpenField(name, hint, describer.names[0])
    return None


def _alternatives_in(annotation: ast.expr) -> Iterator[str]:
    match annotation:
        case ast.Constant(None):
            yield "None"
        case ast.Constant(str(text)):
            for statement in parse_code(text.strip()).tree.body[:1]:
                if isinstance(statement, ast.Expr):
                    yield from _alternatives_in(statement.value)
        case ast.Subscript(generic) if last_name(generic) == "Optional":
            yield "None"
        case ast.Subscript(generic, ast.Tuple(members)) if last_name(generic) == "Union":
            for member in members:
                yield from _alternatives_in(member)
        case ast.BinOp(left, ast.BitOr(), right):
            yield from _alternatives_in(left)
            yield from _alternatives_in(right)
        case ast.Name() | ast.Attribute():
            yield last_name(annotation)


def _alias_in(default: ast.expr | None) -> str:
    for keyword in getattr(default, "keywords", ()):
        if keyword.arg in ("alias", "validation_alias") and isinstance(keyword.value, ast.Constant):
            return str(keyword.value.value)
    return ""


def _comes_first(decorator: ast.expr) -> bool:
    keywords = getattr(decorator, "keywords", ())
    settings = {keyword.arg: getattr(keyword.value, "value", None) for keyword in keywords}
    return bool(settings.get("pre")) or settings.get("mode") in ("before", "wrap")
