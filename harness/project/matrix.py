"""matrix.yaml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter

from harness.core.conditions import PYTHON, Clause, Condition
from harness.core.early_builds import NIGHTLY, SPECIFIERS, as_nightly
from harness.core.errors import UsageError, suggestion
from harness.core.facts import Facts
from harness.core.model import CURRENT, REPORTED, Axis, Need, Range, Runner, StackGroup
from harness.core.pythons import choose_python
from harness.project import fields
from harness.project.document import Document, KeyPath, Table
from harness.project.yaml_document import read_yaml


def _choice(value: object) -> str:
    word = str(value).strip().lower()
    return "" if word == "latest" else SPECIFIERS.get(word) or fields.specifier(value)


def _python(value: object) -> str:
    wanted = fields.specifier(value)
    choose_python(wanted)
    return wanted


CatalogUse = bool | Literal["gate"]


def _catalog_use(value: object) -> CatalogUse:
    try:
        return "gate" if str(value).strip().lower() == "gate" else TypeAdapter(bool).validate_python(value)
    except ValueError:
        raise ValueError(f"{value!r} is not true, false or gate") from None


_Version = Annotated[str, PlainValidator(_choice)]


class _Range(Table):
    range: fields.Specifier
    each: Annotated[Literal["minor", "release"], BeforeValidator(lambda typed: str(typed).lower())]


class _Group(Table):
    python: Annotated[
        list[Annotated[str, PlainValidator(_python)]], Field(min_length=1), BeforeValidator(fields.as_list)
    ]
    as_of: fields.Moment | None = None
    packages: dict[str, object] = {}
    early_warning: bool | None = None
    cases: Annotated[list[str], Field(min_length=1), BeforeValidator(fields.as_list)] | None = None
    exclude: Annotated[
        list[Annotated[dict[fields.PackageName, _Version], Field(min_length=1)]],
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
    groups: tuple[StackGroup, ...]
    runners: tuple[Runner, ...]
    catalog: CatalogUse
    stacks_line: int


def read_matrix(path: Path, facts: Facts) -> Matrix:
    document = read_yaml(path).with_keywords_folded(
        lambda keys: len(keys) in (0, 2) or keys[2:-1] == ("packages",)
    )
    matrix = document.validate(_Matrix)
    if "stacks" not in (document.data or {}):
        raise document.error((), "the key 'stacks' is required. Write `stacks: {}` for none.")
    runners = tuple(_runner(name, runner) for name, runner in matrix.runners.items())
    groups = tuple(_group(document, name, group, facts) for name, group in matrix.stacks.items())
    return Matrix(groups, runners or (Runner("cpu"),), matrix.catalog, document.line(["stacks"]))


def _runner(name: str, runner: _Runner) -> Runner:
    gpus = int(name == "gpu") if runner.gpus is None else runner.gpus
    return Runner(name, gpus, tuple(runner.labels), memory=runner.memory)


def _group(document: Document, name: str, group: _Group, facts: Facts) -> StackGroup:
    here: KeyPath = ("stacks", name)
    if name in (REPORTED, CURRENT):
        raise document.error(here, f"the name {name!r} is taken by a built-in stack. Choose another.")
    axes: dict[str, Axis] = {}
    for key, value in group.packages.items():
        axis = _axis(document, (*here, "packages", key), value, group.as_of, facts)
        if axes.setdefault(axis.name, axis) is not axis:
            raise document.error((*here, "packages", key), f"{axis.name} is named twice. Keep one of them.")

    exclude: list[Condition] = []
    for index, clauses in enumerate(group.exclude):
        exclude.append(tuple(Clause(facts.family(key).name, wanted) for key, wanted in clauses.items()))
        for key in clauses:
            if key != PYTHON and facts.family(key).name not in axes:
                hint = suggestion(key, [PYTHON, *axes])
                raise document.error((*here, "exclude", index, key), f"not a package of this stack. {hint}")

    listed = isinstance(document.data["stacks"][name][PYTHON], list)
    python = Axis(PYTHON, (), tuple(group.python), listed)
    packages = tuple(axes.values())
    line, cases = document.line(here), tuple(group.cases or ())
    return StackGroup(
        name, python, packages, group.as_of, tuple(exclude), document.path, line, cases, group.early_warning
    )


def _axis(document: Document, here: KeyPath, value: object, as_of: str | None, facts: Facts) -> Axis:
    need = _package(document, here, facts)
    if isinstance(value, dict):
        table = document.validate(_Range, here)
        return Axis(need.name, need.extras, Range(need.name, table.range, table.each, as_of), True)
    if value == []:
        raise document.error(here, "the list is empty, which leaves no stack. Add a version.")
    choices = []
    for index, choice in enumerate(value if isinstance(value, list) else [value]):
        try:
            choices.append(_choice_for(need, choice, as_of, facts))
        except (ValueError, UsageError) as failure:
            raise document.error((*here, index), str(failure)) from None
    return Axis(need.name, need.extras, tuple(choices), isinstance(value, list))


def _choice_for(need: Need, value: object, as_of: str | None, facts: Facts) -> str:
    typed = str(value).strip()
    if "://" not in typed and typed.lower() != NIGHTLY:
        # The key was the nightly package's own name.
        return as_nightly(_choice(value)) if need.specifier else _choice(value)
    specifier, url = fields.early_build(
        fields.wheel_url(typed) if "://" in typed else typed, facts.family(need.name)
    )
    if url and as_of:
        raise ValueError("a wheel by URL has no past, so it cannot be had as of a date. Remove as_of.")
    return f"@{url}" if url else specifier


def _package(document: Document, here: KeyPath, facts: Facts) -> Need:
    try:
        (need,) = fields.needs([typed := fields.requirement(here[-1])], facts)
    except ValueError:
        raise document.error(here, "not a package's name, such as ray or ray[train]") from None
    if typed.specifier or need.marker:
        raise document.error(here, f"put the version after the colon: `{need.name}: 1.2.3`")
    if need.name == PYTHON:
        raise document.error(here, "python is not a package. Put it beside `packages`.")
    return need
