"""The gate's settings that are no one probe's. Each is an option, and a key of [tool.repro.gate]."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

from packaging.requirements import Requirement
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.model import Python
from harness.core.pythons import choose_python
from harness.depfiles.listing import InstallChoice
from harness.depfiles.project_builds import BuildPolicy
from harness.project import fields
from harness.project.case import NonEmptyText, PositiveNumber
from harness.project.document import Table
from harness.sides.pair import Question
from harness.system.secrecy import SHORTEST_SECRET, Secret, Secrets, is_secret_name, looks_secret


def _variable(text: str) -> str:
    fields.variable_name(text.partition("=")[0])
    return fields.argument(text)


def _pattern_of_packages(text: str) -> str:
    return re.sub(r"[-_.]+", "-", text).lower()


def acceptances(value: object) -> object:
    """Return a table of names and reasons, also for a list of tables with a `name` and a `reason`."""
    if not isinstance(value, list):
        return value
    if not all(isinstance(entry, dict) and entry.keys() == {"name", "reason"} for entry in value):
        raise ValueError('give each with its reason: accept = { some_case = "We do not use it." }')
    return {entry["name"]: entry["reason"] for entry in value}


_OneOrMore = BeforeValidator(fields.as_list)
Texts = Annotated[list[fields.Argument], _OneOrMore]
_Requirements = Annotated[list[fields.RequirementField], _OneOrMore]
_Upgrades = Annotated[list[Annotated[Requirement, PlainValidator(fields.requirement_or_build)]], _OneOrMore]
_Variables = Annotated[list[Annotated[str, AfterValidator(_variable)]], _OneOrMore]
_Python = Annotated[Python, PlainValidator(lambda typed: choose_python(fields.specifier(typed)))]


_Packages = Annotated[list[fields.PackageName], _OneOrMore]
_Globs = Annotated[list[Annotated[str, AfterValidator(_pattern_of_packages)]], _OneOrMore]
_Acceptances = Annotated[dict[NonEmptyText, NonEmptyText], BeforeValidator(acceptances)]
RUNNING_KEYS = ("tests", "script", "model", "check")
Part = TypeVar("Part", bound="Settings")


@dataclass(frozen=True)
class Option:
    """Marks a setting as an option too. A switch has no `metavar`; a list may be given more than once."""

    metavar: str | None
    help: str


class Variables(NamedTuple):
    """The variables of --env: those that are given a value, and those that are taken from this process."""

    assigned: dict[str, str]
    named: dict[str, str]


class Settings(Table):
    """A probe adds its own in a subclass. The gate's settings are of all those classes at once."""

    model_config = ConfigDict(alias_generator=lambda name: name.rstrip("_").replace("_", "-"))

    from_: Annotated[
        str | None,
        Option("SIDE", "The old side: a dependency file, git:REV:FILE or env:PATH. Default: your file."),
    ] = None
    from_source: Annotated[
        NonEmptyText | None,
        Option("REV|DIR", "The old side's code. Default: that of git:REV:FILE, or else your last commit."),
    ] = None
    to: Annotated[
        str | None,
        Option("SIDE", "The new side. Without it or --upgrade, your file is compared with its last commit."),
    ] = None
    upgrade: Annotated[
        _Upgrades,
        Option("SPEC", "Make the new side as pip or uv would, with this requirement or NAME@nightly."),
    ] = []
    hold: Annotated[_Packages, Option("NAME", "A package that --upgrade may not move.")] = []
    without: Annotated[_Globs, Option("NAME", "An entry to leave out; may be a glob.")] = []
    python: Annotated[
        _Python | None,
        Option("V", "Default: the one that your repository names, or the newest that the pins suit."),
    ] = None
    to_python: Annotated[
        _Python | None, Option("V", "The new side's Python. It makes a new side by itself too.")
    ] = None
    from_date: Annotated[
        fields.Moment | None,
        Option("D", "Fill in the old side as of this day. Default: its last commit, or its newest pin."),
    ] = None
    to_date: Annotated[fields.Moment | None, Option("D", "Default: today.")] = None
    package: Annotated[str | None, Option("NAME", "A member of a uv workspace.")] = None
    group: Annotated[Texts, Option("NAME", "A dependency group, beyond the default ones.")] = []
    extra: Annotated[Texts, Option("NAME", "An extra of your project.")] = []
    with_: Annotated[
        _Requirements, Option("SPEC", "A package that your tests, scripts, models or checks need on top.")
    ] = []
    timeout: Annotated[
        PositiveNumber,
        Option("SECONDS", "For one run of your tests, a script, a model or a check. Default: 1800."),
    ] = 1800
    no_run: Annotated[bool, Option(None, "Only read your code. Run none of it, not even your tests.")] = False
    network: Annotated[bool, Option(None, "Let your tests, scripts and checks use the network.")] = False
    env: Annotated[
        _Variables,
        Option(
            "NAME[=VALUE]", "A variable for both sides. Without a value it is yours, and no case gets it."
        ),
    ] = []
    to_env: Annotated[_Variables, Option("NAME[=VALUE]", "A variable for the new side alone.")] = []
    source: Annotated[
        str | None,
        Option("DIR", "Your code, for its imports and for which bugs it can meet. Default: this folder."),
    ] = None
    project: Annotated[
        Texts,
        Option("DIR", "A project of yours to install. Default: the one that the dependency file is in."),
    ] = []
    accept: Annotated[_Acceptances, Option("NAME", "A finding that does not count; may be a glob.")] = {}
    strict: Annotated[
        bool, Option(None, "Block on what your code only possibly meets, and on every new known bug.")
    ] = False
    fresh: Annotated[
        bool,
        Option(None, "Resolve again and run everything again, though results are kept."),
    ] = False
    runner: Annotated[str | None, Option("NAME", "Default: cpu.")] = None
    backend: Annotated[Literal["local", "docker"], Option("NAME", "local (default) or docker.")] = "local"

    def of(self, part: type[Part]) -> Part:
        """Return these settings, as the type that has one probe's own."""
        assert isinstance(self, part)
        return self

    def unusual(self, *names: str) -> list[str]:
        """Return these settings as options, unless they have their defaults."""
        words = []
        for name in names:
            field = type(self).model_fields[name]
            value = getattr(self, name)
            if value == field.default:
                continue
            if value is True:
                words.append(f"--{field.alias}")
            elif isinstance(value, list):
                words += [f"--{field.alias}={entry}" for entry in value]
            else:
                words.append(f"--{field.alias}={value}")
        return words

    def validate_together(self, here: Path) -> None:
        """Raise UsageError for what no single key shows. A subclass adds its own rules.

        The paths in the settings start in the folder `here`.
        """
        for option, folders in {"source": [self.source or "."], "project": self.project}.items():
            for folder in folders:
                if not folder or not os.path.isdir(here / folder):
                    raise UsageError(f"--{option} {folder}: there is no such folder.")
        self.variables(new_side=True)
        if self.no_run and (asked := self.asked_to_run()):
            raise UsageError(
                f"--no-run runs nothing of yours, and --{asked[0]} asks for a run. Give one of them."
            )

    def asked_to_run(self) -> list[str]:
        """Return the keys that were given, of those that name something of the team's to run."""
        return [key for key in RUNNING_KEYS if getattr(self, key, None)]

    def question(self, facts: Facts, old: str, new: str | None) -> Question:
        """Return what these settings ask of the two sides, which are given as they were typed."""
        assigned, named = self.variables(new_side=False)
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
            choice=InstallChoice(self.package, tuple(self.group), tuple(self.extra)),
            builds=BuildPolicy(not self.no_run, assigned | named, self._passed_secrets()),
            fresh=self.fresh,
        )

    def variables(self, *, new_side: bool) -> Variables:
        """Return the variables that a side gets. Raises UsageError for a name that this process lacks."""
        assigned = {}
        named = {}
        texts = [*self.env, *self.to_env] if new_side else self.env
        for text in texts:
            name, has_value, value = text.partition("=")
            if has_value:
                assigned[name] = value
            elif name in os.environ:
                named[name] = os.environ[name]
            else:
                raise UsageError(f"--env {name}: there is no such variable. Set it, or give {name}=VALUE.")
        return Variables(assigned, named)

    def secrets(self) -> Secrets:
        return Secrets(self._passed_secrets())

    def _passed_secrets(self) -> list[Secret]:
        """Return the values of the variables that are named, and of those that look like a secret."""
        assigned = [text.partition("=")[::2] for text in (*self.env, *self.to_env)]
        secrets = [Secret(value) for name, value in assigned if looks_secret(name, value)]
        for name, value in self.variables(new_side=True).named.items():
            secrets.append(Secret(value, len(value) >= SHORTEST_SECRET or is_secret_name(name)))
        return secrets


_Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Tolerances(Settings):
    """The settings that the probes which compare numbers share."""

    rtol: Annotated[_Tolerance, Option("X", "For compared values: relative tolerance. Default: 1e-4.")] = 1e-4
    atol: Annotated[_Tolerance, Option("X", "For compared values: absolute tolerance. Default: 1e-5.")] = 1e-5


def require_paths(option: str, paths: Iterable[str], here: Path) -> None:
    """Raise UsageError unless each path of this option exists. The paths start in the folder `here`."""
    for path in paths:
        if not path or not os.path.exists(here / path):
            raise UsageError(f"--{option} {path}: there is no such file or folder.")
