"""packages.toml: the harness's own, and a project's additions."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from harness.core.facts import ApiFacts, Cuda, Facts, Family, Flavour, Recipe
from harness.core.text import digest
from harness.project import fields
from harness.project.document import Table
from harness.project.toml_document import parse_toml
from harness.system.files import read_text

FACTS_NAME = "packages.toml"
BUILT_IN = Path(__file__).parent.with_name(FACTS_NAME)


# These end up in Dockerfiles, so each is held to what it has to be able to say.
def _shaped(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {what}")
        return text

    return AfterValidator(check)


_STEP = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_Relative = Annotated[str, _shaped(rf"{_STEP}(/{_STEP})*", "a relative path of letters, digits and . _ + -")]
_Glob = Annotated[
    str, _shaped(r"\{(cuda|packages)\}/[A-Za-z0-9_./*+-]+", "a glob below {cuda} or {packages}")
]
_Number = Annotated[str, _shaped(r"[0-9]+(\.[0-9]+)*", 'a version such as "11.2"')]
_CondaSpec = Annotated[str, _shaped(r"[a-z0-9_][a-z0-9_.*=<>!, -]*", 'a conda package such as "cudnn=8.1"')]
_Pin = Annotated[str, _shaped(r"[A-Za-z0-9][A-Za-z0-9_.-]*==[0-9][A-Za-z0-9.]*", 'a pin such as "name==1.0"')]
_Variables = dict[fields.VariableName, Annotated[str, _shaped(r"[^\x00-\x1f\x7f-\x9f]*", "one line of text")]]


def _nightly(text: str) -> str:
    return fields.wheel_url(text) if "://" in text else str(fields.requirement(text))


class _Flavour(Table):
    install: fields.RequirementField
    gpu: bool | None = None
    when: fields.Clauses = {}
    platform: str | None = None
    behind_own_name: bool = False


class _Family(Table):
    members: list[fields.PackageName] = []
    extras: list[fields.PackageName] = []
    flavours: list[_Flavour] = []


class _Recipe(Table):
    when: fields.Clauses = {}
    against: list[fields.PackageName] = []
    requires: list[fields.RequirementField] = []
    env: _Variables = {}
    files: dict[_Relative, str] = {}
    memory: fields.Size = 2**31


class _Cuda(Table):
    when: fields.Clauses
    version: _Number
    newest_card: _Number | None = None
    conda: list[_CondaSpec] = []
    wheels: list[_Pin] = []
    links: dict[_Relative, _Glob] = {}
    env: _Variables = {}

    def frozen(self, names: Facts) -> Cuda:
        when = fields.condition(self.when, names)
        return Cuda(
            self.version, when, self.newest_card, tuple(self.conda), self.links, self.env, tuple(self.wheels)
        )


class _Conda(Table):
    names: dict[str, Annotated[str, AfterValidator(lambda text: str(fields.requirement(text)))]] = {}
    native: list[str] = []


class _Api(Table):
    aliases: dict[str, str] = {}
    switches: dict[fields.VariableName, dict[str, str]] = {}
    harmless: list[str] = []
    returns: dict[str, Annotated[list[str], BeforeValidator(fields.as_list)]] = {}
    validators: dict[str, dict[str, str]] = {}

    def over(self, base: ApiFacts) -> ApiFacts:
        return ApiFacts(
            {**base.aliases, **self.aliases},
            {**base.switches, **self.switches},
            (*base.harmless, *self.harmless),
            {**base.returns, **self.returns},
            {**base.validators, **self.validators},
        )


class _File(Table):
    api: _Api = _Api()
    frameworks: list[fields.PackageName] = []
    foreign: list[str] = []
    only_on: dict[str, str] = {}
    nightlies: dict[fields.PackageName, Annotated[str, AfterValidator(_nightly)]] = {}
    nightly_beside: dict[fields.PackageName, fields.PackageName] = {}
    modules: dict[str, fields.PackageName] = {}
    conda: _Conda = _Conda()
    large: list[str] = []
    libraries: dict[fields.PackageName, dict[_Relative, _CondaSpec]] = {}
    cuda: list[_Cuda] = []
    env: fields.Variables = {}
    families: dict[fields.PackageName, _Family] = {}
    constraints: list[fields.ConstraintTable] = []
    recipes: dict[fields.PackageName, Annotated[list[_Recipe], BeforeValidator(fields.as_list)]] = {}


def read_facts(project_root: Path) -> Facts:
    built_in, own = _read(BUILT_IN, Facts()), project_root / FACTS_NAME
    return _read(own, built_in) if own.exists() else replace(built_in, own_digest="")


def _read(path: Path, base: Facts) -> Facts:
    """The file's families, recipes and CUDA go first, so they win."""
    document = parse_toml(read_text(path), path)
    file = document.validate(_File)
    known = {one.name: one for one in base.families}
    added = [
        replace(known.get(name, Family(name)), members=tuple(one.members), extras=tuple(one.extras))
        for name, one in file.families.items()
    ]
    names = Facts(families=(*added, *base.families))
    families = {one.name: replace(one, flavours=_flavours(file.families[one.name], names)) for one in added}
    families |= {name: one for name, one in known.items() if name not in families}
    for name, nightly in file.nightlies.items():
        family = families.get(names.family(name).name, Family(name))
        families[family.name] = _with_nightly(family, nightly)
    for name, leader in file.nightly_beside.items():
        family = families.get(names.family(name).name, Family(name))
        families[family.name] = replace(family, nightly_beside=names.family(leader).name)
    digested = [document.data.get("families"), document.data.get("constraints")]
    recipes = [_recipe(name, table, names) for name, tables in file.recipes.items() for table in tables]
    return Facts(
        families=tuple(families.values()),
        constraints=(*base.constraints, *(table.frozen(names) for table in file.constraints)),
        recipes=(*recipes, *base.recipes),
        cuda=(*(table.frozen(names) for table in file.cuda), *base.cuda),
        large=(*base.large, *file.large),
        libraries={
            **base.libraries,
            **{names.family(name).name: one for name, one in file.libraries.items()},
        },
        env={**base.env, **file.env},
        frameworks=(*base.frameworks, *file.frameworks),
        foreign=(*base.foreign, *file.foreign),
        only_on={**base.only_on, **file.only_on},
        conda_names={**base.conda_names, **file.conda.names},
        conda_native=(*base.conda_native, *file.conda.native),
        api=file.api.over(base.api),
        modules={**base.modules, **file.modules},
        own_digest=digest(*digested, *filter(None, (file.nightlies, file.nightly_beside))),
    )


def _flavours(family: _Family, names: Facts) -> tuple[Flavour, ...]:
    # Read with no families, so that each flavour keeps its own name and extras.
    return tuple(
        Flavour(
            fields.needs([table.install], Facts())[0],
            table.gpu,
            fields.condition(table.when, names),
            table.platform,
            table.behind_own_name,
        )
        for table in family.flavours
    )


def _recipe(name: str, table: _Recipe, names: Facts) -> Recipe:
    against = tuple(names.family(other).name for other in table.against)
    requires, when = fields.needs(table.requires, names), fields.condition(table.when, names)
    return Recipe(name, against, requires, table.env, table.files, table.memory, when)


def _with_nightly(family: Family, typed: str) -> Family:
    if "://" in typed:
        return replace(family, nightly=None, nightly_url=typed)
    (need,) = fields.needs([fields.requirement(typed)], Facts())
    return replace(family, nightly=need.name, nightly_versions=need.specifier, nightly_url=None)
