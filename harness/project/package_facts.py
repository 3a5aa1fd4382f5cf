"""Reading packages.toml: the harness's own, and a project's additions."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from harness.core.facts import ApiFacts, Cuda, Facts, Family, Flavour, Recipe
from harness.core.text import digest
from harness.project import fields
from harness.project.document import Document, Table
from harness.project.toml_document import parse_toml
from harness.system.files import read_text

FACTS_NAME = "packages.toml"
BUILT_IN = Path(__file__).parent.with_name(FACTS_NAME)


def _matching(pattern: str, what: str) -> AfterValidator:
    """Return a validator for text that has to match the pattern. `what` describes such text to the user."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {what}")
        return text

    return AfterValidator(check)


# These end up in Dockerfiles, so each is held to what it has to be able to say.
_PATH_PART = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_RelativePath = Annotated[
    str, _matching(rf"{_PATH_PART}(/{_PATH_PART})*", "a relative path of letters, digits and . _ + -")
]
_Glob = Annotated[
    str, _matching(r"\{(cuda|packages)\}/[A-Za-z0-9_./*+-]+", "a glob below {cuda} or {packages}")
]
_VersionNumber = Annotated[str, _matching(r"[0-9]+(\.[0-9]+)*", 'a version such as "11.2"')]
_CondaSpec = Annotated[str, _matching(r"[a-z0-9_][a-z0-9_.*=<>!, -]*", 'a conda package such as "cudnn=8.1"')]
_Pin = Annotated[
    str, _matching(r"[A-Za-z0-9][A-Za-z0-9_.-]*==[0-9][A-Za-z0-9.]*", 'a pin such as "name==1.0"')
]
_Variables = dict[
    fields.VariableName, Annotated[str, _matching(r"[^\x00-\x1f\x7f-\x9f]*", "one line of text")]
]


def _nightly_source(text: str) -> str:
    if "://" in text:
        return fields.wheel_url(text)
    return str(fields.requirement(text))


class _FlavourTable(Table):
    install: fields.RequirementField
    gpu: bool | None = None
    when: fields.Clauses = {}
    platform: str | None = None
    behind_own_name: bool = False


class _FamilyTable(Table):
    members: list[fields.PackageName] = []
    extras: list[fields.PackageName] = []
    flavours: list[_FlavourTable] = []


class _RecipeTable(Table):
    when: fields.Clauses = {}
    against: list[fields.PackageName] = []
    requires: list[fields.RequirementField] = []
    env: _Variables = {}
    files: dict[_RelativePath, str] = {}
    memory: fields.Size = 2**31


class _CudaTable(Table):
    when: fields.Clauses
    version: _VersionNumber
    newest_card: _VersionNumber | None = None
    conda: list[_CondaSpec] = []
    wheels: list[_Pin] = []
    links: dict[_RelativePath, _Glob] = {}
    env: _Variables = {}

    def frozen(self, names: Facts) -> Cuda:
        return Cuda(
            version=self.version,
            when=fields.condition(self.when, names),
            newest_card=self.newest_card,
            conda=tuple(self.conda),
            links=self.links,
            env=self.env,
            wheels=tuple(self.wheels),
        )


class _CondaTable(Table):
    names: dict[str, Annotated[str, AfterValidator(lambda text: str(fields.requirement(text)))]] = {}
    native: list[str] = []


class _ApiTable(Table):
    aliases: dict[str, str] = {}
    switches: dict[fields.VariableName, dict[str, str]] = {}
    harmless: list[str] = []
    computing: list[str] = []
    returns: dict[str, Annotated[list[str], BeforeValidator(fields.as_list)]] = {}
    validators: dict[str, dict[str, str]] = {}

    def added_to(self, base: ApiFacts) -> ApiFacts:
        return ApiFacts(
            aliases={**base.aliases, **self.aliases},
            switches={**base.switches, **self.switches},
            harmless=(*base.harmless, *self.harmless),
            computing=(*base.computing, *self.computing),
            returns={**base.returns, **self.returns},
            validators={**base.validators, **self.validators},
        )


class _FactsFile(Table):
    """The schema of packages.toml. docs/packages.md explains each key."""

    api: _ApiTable = _ApiTable()
    frameworks: list[fields.PackageName] = []
    foreign: list[str] = []
    only_on: dict[str, str] = {}
    nightlies: dict[fields.PackageName, Annotated[str, AfterValidator(_nightly_source)]] = {}
    nightly_beside: dict[fields.PackageName, fields.PackageName] = {}
    modules: dict[str, fields.PackageName] = {}
    conda: _CondaTable = _CondaTable()
    large: list[str] = []
    libraries: dict[fields.PackageName, dict[_RelativePath, _CondaSpec]] = {}
    cuda: list[_CudaTable] = []
    env: fields.Variables = {}
    families: dict[fields.PackageName, _FamilyTable] = {}
    constraints: list[fields.ConstraintTable] = []
    recipes: dict[fields.PackageName, Annotated[list[_RecipeTable], BeforeValidator(fields.as_list)]] = {}


def read_facts(project_root: Path) -> Facts:
    """Return the built-in facts, with those of the project's own packages.toml if it has one."""
    built_in = _read_on_top_of(BUILT_IN, Facts())
    own_file = project_root / FACTS_NAME
    if own_file.exists():
        return _read_on_top_of(own_file, built_in)
    return replace(built_in, own_digest="")


def _read_on_top_of(path: Path, base: Facts) -> Facts:
    """Return `base` with the facts of a file added. Its families, recipes and CUDA go first, so they win."""
    document = parse_toml(read_text(path), path)
    file = document.validate(_FactsFile)
    declared = _declared_families(file, base)
    # These are enough to tell which family each name in the file stands for.
    names = Facts(families=(*declared, *base.families))

    recipes = []
    for name, tables in file.recipes.items():
        recipes += [_build_recipe(name, table, names) for table in tables]
    libraries = {names.family(name).name: table for name, table in file.libraries.items()}
    return Facts(
        families=_all_families(file, declared, base, names),
        constraints=(*base.constraints, *(table.frozen(names) for table in file.constraints)),
        recipes=(*recipes, *base.recipes),
        cuda=(*(table.frozen(names) for table in file.cuda), *base.cuda),
        large=(*base.large, *file.large),
        libraries={**base.libraries, **libraries},
        env={**base.env, **file.env},
        frameworks=(*base.frameworks, *file.frameworks),
        foreign=(*base.foreign, *file.foreign),
        only_on={**base.only_on, **file.only_on},
        conda_names={**base.conda_names, **file.conda.names},
        conda_native=(*base.conda_native, *file.conda.native),
        api=file.api.added_to(base.api),
        modules={**base.modules, **file.modules},
        own_digest=_digest_for_locks(document, file),
    )


def _digest_for_locks(document: Document, file: _FactsFile) -> str:
    """Digest the parts of the file that can change which pins a request resolves to."""
    parts = [document.data.get("families"), document.data.get("constraints")]
    if file.nightlies:
        parts.append(file.nightlies)
    if file.nightly_beside:
        parts.append(file.nightly_beside)
    return digest(*parts)


def _declared_families(file: _FactsFile, base: Facts) -> list[Family]:
    """Return the families of the file's [families], with their members and extras."""
    base_families = {family.name: family for family in base.families}
    declared = []
    for name, table in file.families.items():
        family = base_families.get(name, Family(name))
        declared.append(replace(family, members=tuple(table.members), extras=tuple(table.extras)))
    return declared


def _all_families(file: _FactsFile, declared: list[Family], base: Facts, names: Facts) -> tuple[Family, ...]:
    """Return the declared families and then those of `base`, with their flavours and nightly builds."""
    families = {}
    for family in declared:
        families[family.name] = replace(family, flavours=_build_flavours(file.families[family.name], names))
    for family in base.families:
        families.setdefault(family.name, family)
    for name, nightly in file.nightlies.items():
        family = families.get(names.family(name).name, Family(name))
        families[family.name] = _with_nightly(family, nightly)
    for name, leader in file.nightly_beside.items():
        family = families.get(names.family(name).name, Family(name))
        families[family.name] = replace(family, nightly_beside=names.family(leader).name)
    return tuple(families.values())


def _build_flavours(family: _FamilyTable, names: Facts) -> tuple[Flavour, ...]:
    # Read with no families, so that each flavour keeps its own name and extras.
    return tuple(
        Flavour(
            install=fields.needs([table.install], Facts())[0],
            gpu=table.gpu,
            when=fields.condition(table.when, names),
            platform=table.platform,
            behind_own_name=table.behind_own_name,
        )
        for table in family.flavours
    )


def _build_recipe(name: str, table: _RecipeTable, names: Facts) -> Recipe:
    return Recipe(
        name=name,
        against=tuple(names.family(package).name for package in table.against),
        requires=fields.needs(table.requires, names),
        env=table.env,
        files=table.files,
        memory=table.memory,
        when=fields.condition(table.when, names),
    )


def _with_nightly(family: Family, typed: str) -> Family:
    """Return the family with its nightly builds, which are typed as a URL or as a requirement."""
    if "://" in typed:
        return replace(family, nightly=None, nightly_url=typed)
    (need,) = fields.needs([fields.requirement(typed)], Facts())
    return replace(family, nightly=need.name, nightly_versions=need.specifier, nightly_url=None)
