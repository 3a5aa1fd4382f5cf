"""Reading matrix.yaml: its stack groups and its runners."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter

from harness.core.conditions import PYTHON, Clause, Condition
from harness.core.early_builds import NIGHTLY, SPECIFIER_BY_WORD, as_nightly
from harness.core.errors import UsageError, suggestion
from harness.core.facts import Facts
from harness.core.model import CURRENT, REPORTED, Axis, Need, Range, Runner, StackGroup
from harness.core.pythons import choose_python
from harness.project import fields
from harness.project.document import Document, KeyPath, Table
from harness.project.yaml_document import read_yaml


def _choice(value: object) -> str:
    """Parse a version, a specifier, `latest`, `nightly` or `pre` into a specifier."""
    word = str(value).strip().lower()
    if word == "latest":
        return ""
    if word in SPECIFIER_BY_WORD:
        return SPECIFIER_BY_WORD[word]
    return fields.specifier(value)


def _python_specifier(value: object) -> str:
    """Parse a specifier for Python, and refuse one that no usable Python fits."""
    wanted = fields.specifier(value)
    choose_python(wanted)
    return wanted


CatalogUse = bool | Literal["gate"]


def _catalog_use(value: object) -> CatalogUse:
    if str(value).strip().lower() == "gate":
        return "gate"
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValueError:
        raise ValueError(f"{value!r} is not true, false or gate") from None


_ChoiceField = Annotated[str, PlainValidator(_choice)]


class _Range(Table):
    range: fields.Specifier
    each: Annotated[Literal["minor", "release"], BeforeValidator(lambda typed: str(typed).lower())]


class _Group(Table):
    python: Annotated[
        list[Annotated[str, PlainValidator(_python_specifier)]],
        Field(min_length=1),
        BeforeValidator(fields.as_list),
    ]
    as_of: fields.Moment | None = None
    packages: dict[str, object] = {}
    early_warning: bool | None = None
    cases: Annotated[list[str], Field(min_length=1), BeforeValidator(fields.as_list)] | None = None
    exclude: Annotated[
        list[Annotated[dict[fields.PackageName, _ChoiceField], Field(min_length=1)]],
        BeforeValidator(fields.as_list),
    ] = []


class _Runner(Table):
    gpus: Annotated[int, Field(ge=0)] | None = None
    labels: Annotated[list[str], BeforeValidator(fields.as_list)] = []
    memory: fields.Size | None = None


class _Matrix(Table):
    stacks: dict[fields.Name, _Group] = {}
    runners: dict[fields.Name, _Runner] = {}
    catalog: Annotated[CatalogUse, PlainValidator(_catalog_use)] = False


@dataclass(frozen=True)
class Matrix:
    """The contents of matrix.yaml. `stacks_line` is the line of its key `stacks`."""

    groups: tuple[StackGroup, ...]
    runners: tuple[Runner, ...]
    catalog: CatalogUse
    stacks_line: int


def read_matrix(path: Path, facts: Facts) -> Matrix:
    document = read_yaml(path).with_keywords_folded(_holds_keywords)
    matrix = document.validate(_Matrix)
    if "stacks" not in (document.data or {}):
        raise document.error((), "the key 'stacks' is required. Write `stacks: {}` for none.")
    runners = tuple(_build_runner(name, runner) for name, runner in matrix.runners.items())
    groups = tuple(_build_group(document, name, group, facts) for name, group in matrix.stacks.items())
    return Matrix(groups, runners or (Runner("cpu"),), matrix.catalog, document.line(["stacks"]))


def _holds_keywords(keys: KeyPath) -> bool:
    """Return whether the table at this place has the format's own keys, and not names that users choose."""
    is_a_group_or_runner = len(keys) == 2
    is_a_range = keys[2:-1] == ("packages",)
    return not keys or is_a_group_or_runner or is_a_range


def _build_runner(name: str, runner: _Runner) -> Runner:
    gpus = runner.gpus
    if gpus is None:
        gpus = 1 if name == "gpu" else 0
    return Runner(name, gpus, tuple(runner.labels), memory=runner.memory)


def _build_group(document: Document, name: str, group: _Group, facts: Facts) -> StackGroup:
    keys: KeyPath = ("stacks", name)
    if name in (REPORTED, CURRENT):
        raise document.error(keys, f"the name {name!r} is taken by a built-in stack. Choose another.")
    axes: dict[str, Axis] = {}
    for key, value in group.packages.items():
        axis = _build_axis(document, (*keys, "packages", key), value, group.as_of, facts)
        if axis.name in axes:
            raise document.error((*keys, "packages", key), f"{axis.name} is named twice. Keep one of them.")
        axes[axis.name] = axis

    exclude: list[Condition] = []
    for index, clauses in enumerate(group.exclude):
        exclude.append(tuple(Clause(facts.family(key).name, wanted) for key, wanted in clauses.items()))
        for key in clauses:
            if key != PYTHON and facts.family(key).name not in axes:
                hint = suggestion(key, [PYTHON, *axes])
                raise document.error((*keys, "exclude", index, key), f"not a package of this stack. {hint}")

    python_is_a_list = isinstance(document.data["stacks"][name][PYTHON], list)
    return StackGroup(
        name=name,
        python=Axis(PYTHON, extras=(), choices=tuple(group.python), multiplies=python_is_a_list),
        packages=tuple(axes.values()),
        as_of=group.as_of,
        exclude=tuple(exclude),
        path=document.path,
        line=document.line(keys),
        cases=tuple(group.cases or ()),
        early_warning=group.early_warning,
    )


def _build_axis(document: Document, keys: KeyPath, value: object, as_of: str | None, facts: Facts) -> Axis:
    need = _package_of_key(document, keys, facts)
    if isinstance(value, dict):
        table = document.validate(_Range, keys)
        return Axis(need.name, need.extras, Range(need.name, table.range, table.each, as_of), multiplies=True)
    if value == []:
        raise document.error(keys, "the list is empty, which leaves no stack. Add a version.")
    typed_choices = value if isinstance(value, list) else [value]
    choices = []
    for index, choice in enumerate(typed_choices):
        try:
            choices.append(_choice_for(need, choice, as_of, facts))
        except (ValueError, UsageError) as failure:
            raise document.error((*keys, index), str(failure)) from None
    return Axis(need.name, need.extras, tuple(choices), multiplies=isinstance(value, list))


def _choice_for(need: Need, value: object, as_of: str | None, facts: Facts) -> str:
    """Parse one version of a package into a choice of its axis."""
    typed = str(value).strip()
    if "://" in typed:
        fields.wheel_url(typed)
    elif typed.lower() != NIGHTLY:
        if need.specifier:
            # The key was the nightly package's own name.
            return as_nightly(_choice(value))
        return _choice(value)

    specifier, url = fields.early_build(typed, facts.family(need.name))
    if not url:
        return specifier
    if as_of:
        raise ValueError("a wheel by URL has no past, so it cannot be had as of a date. Remove as_of.")
    return f"@{url}"


def _package_of_key(document: Document, keys: KeyPath, facts: Facts) -> Need:
    """Parse the last of these keys, which is a package's name with any extras."""
    try:
        typed = fields.requirement(keys[-1])
        (need,) = fields.needs([typed], facts)
    except ValueError:
        raise document.error(keys, "not a package's name, such as ray or ray[train]") from None
    if typed.specifier or need.marker:
        raise document.error(keys, f"put the version after the colon: `{need.name}: 1.2.3`")
    if need.name == PYTHON:
        raise document.error(keys, "python is not a package. Put it beside `packages`.")
    return need
