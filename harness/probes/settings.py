"""What the gate is asked: [tool.repro.gate] of the team's pyproject.toml, and the options over it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.model import Python
from harness.core.pythons import choose_python
from harness.depfiles.listing import Choice, table_at
from harness.project import fields
from harness.project.case import Amount, Words
from harness.project.document import Table
from harness.project.toml_document import parse_toml
from harness.sides.pair import Question
from harness.system.files import read_text
from harness.system.secrecy import Secrets, looks_secret

TABLE = ("tool", "repro", "gate")
ON_THE_COMMAND_LINE = "named with --accept"


def _variable(text: str) -> str:
    fields.variable_name(text.partition("=")[0])
    return fields.argument(text)


def _pattern_of_packages(text: str) -> str:
    return re.sub(r"[-_.]+", "-", text).lower()


def _acceptances(value: object) -> object:
    """A table of names and reasons, or a list of tables with a `name` and a `reason`."""
    if not isinstance(value, list):
        return value
    if not all(isinstance(one, dict) and one.keys() == {"name", "reason"} for one in value):
        raise ValueError('give each with its reason: accept = { some_case = "We do not use it." }')
    return {one["name"]: one["reason"] for one in value}


_OneOrMore = BeforeValidator(fields.as_list)
_Texts = Annotated[list[fields.Argument], _OneOrMore]
_Requirements = Annotated[list[fields.RequirementField], _OneOrMore]
_Variables = Annotated[list[Annotated[str, AfterValidator(_variable)]], _OneOrMore]
_Python = Annotated[Python, PlainValidator(lambda typed: choose_python(fields.specifier(typed)))]
_Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(Table):
    """Each key is the option of the same name."""

    model_config = ConfigDict(alias_generator=lambda name: name.rstrip("_").replace("_", "-"))

    from_: str | None = None
    to: str | None = None
    upgrade: _Requirements = []
    python: _Python | None = None
    to_python: _Python | None = None
    from_date: fields.Moment | None = None
    to_date: fields.Moment | None = None
    hold: Annotated[list[fields.PackageName], _OneOrMore] = []
    without: Annotated[list[Annotated[str, AfterValidator(_pattern_of_packages)]], _OneOrMore] = []
    package: str | None = None
    group: _Texts = []
    extra: _Texts = []
    tests: _Texts = []
    pytest_args: _Texts = []
    with_: _Requirements = []
    model: _Texts = []
    model_import: _Texts = []
    inputs: _Texts = []
    rtol: _Tolerance = 1e-4
    atol: _Tolerance = 1e-5
    check: _Texts = []
    timeout: Amount = 1800
    network: bool = False
    env: _Variables = []
    to_env: _Variables = []
    source: str | None = None
    project: _Texts = []
    accept: Annotated[dict[Words, Words], BeforeValidator(_acceptances)] = {}
    strict: bool = False
    runner: str | None = None
    backend: Literal["local", "docker"] = "local"
    repeat: Annotated[int, Field(ge=1)] = 1

    def question(self, facts: Facts, old: str, new: str | None) -> Question:
        return Question(
            old=old,
            new=new,
            upgrade=fields.needs(self.upgrade, facts),
            python=self.python,
            to_python=self.to_python,
            from_date=self.from_date,
            to_date=self.to_date,
            hold=tuple(facts.family(name).name for name in self.hold),
            without=tuple(self.without),
            choice=Choice(self.package, tuple(self.group), tuple(self.extra)),
        )

    def variables(self, new_side: bool) -> tuple[dict[str, str], dict[str, str]]:
        """Those that are given a value, and those that are named and taken from this process."""
        assigned, named = {}, {}
        for text in (*self.env, *(self.to_env if new_side else ())):
            name, has_value, value = text.partition("=")
            if has_value:
                assigned[name] = value
            elif name in os.environ:
                named[name] = os.environ[name]
            else:
                raise UsageError(f"--env {name}: there is no such variable. Set it, or give {name}=VALUE.")
        return assigned, named

    def secrets(self) -> Secrets:
        """The values of the variables that are named, and of those that look like a secret."""
        assigned = [text.partition("=")[::2] for text in (*self.env, *self.to_env)]
        given = [value for name, value in assigned if looks_secret(name, value)]
        return Secrets([*given, *self.variables(new_side=True)[1].values()])


def read_gate_settings(options: Mapping[str, Any]) -> Settings:
    """`options` replace the file's keys, but add to `accept`. Paths start from this folder."""
    path, table = Path.cwd() / "pyproject.toml", dict[str, Any]()
    if path.is_file():
        document = parse_toml(read_text(path), path)
        if table_at(document.data, *TABLE[:2]):
            document.validate(_Repro, TABLE[:2])
            table = dict(table_at(document.data, *TABLE))
    given = dict(options)
    if given.keys() & {"to", "upgrade"}:
        table = {key: value for key, value in table.items() if key not in ("to", "upgrade")}
    kept: Any = _acceptances(table.get("accept", {}))
    given["accept"] = dict.fromkeys(given.get("accept", ()), ON_THE_COMMAND_LINE) | kept
    settings = settings_of(table | given)
    _check_sides(settings)
    return settings


def settings_of(keys: Mapping[str, Any]) -> Settings:
    try:
        settings = Settings.model_validate(keys)
    except ValidationError as failure:
        first = failure.errors()[0]
        raise UsageError(f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None
    _check_together(settings)
    return settings


class _Repro(Table):
    gate: Settings = Settings.model_construct()


def _check_sides(settings: Settings) -> None:
    if settings.to and settings.upgrade:
        raise UsageError("--to and --upgrade each make the new side. Give one of them.")
    if settings.to and settings.hold:
        raise UsageError("--hold goes with --upgrade. With --to, pin it in that file.")


def _check_together(settings: Settings) -> None:
    if settings.pytest_args and not settings.tests:
        raise UsageError(
            "arguments after -- are for pytest, and need --tests. Give each package its own --upgrade."
        )
    if (settings.inputs or settings.model_import) and not settings.model:
        raise UsageError("--inputs and --model-import go with --model.")
    if len(settings.inputs) not in (0, 1, len(settings.model)):
        raise UsageError("give one --inputs for all models, or one for each in their order.")
    paths = {
        "tests": [one.partition("::")[0] for one in settings.tests],
        "model": settings.model,
        "inputs": settings.inputs,
    }
    for option, typed in paths.items():
        for path in typed:
            if not os.path.exists(path):
                raise UsageError(f"--{option} {path}: there is no such file or folder.")
    for option, folders in {"source": [settings.source or "."], "project": settings.project}.items():
        for folder in folders:
            if not os.path.isdir(folder):
                raise UsageError(f"--{option} {folder}: there is no such folder.")
    settings.variables(new_side=True)
