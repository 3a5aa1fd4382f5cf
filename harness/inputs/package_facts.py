"""packages.toml: the harness's own, and a project's additions."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from harness.facts import Facts, Family, Flavour, Recipe
from harness.inputs import fields
from harness.inputs.document import Table, read_text
from harness.inputs.toml_document import parse_toml
from harness.storage import digest

FILE_NAME = "packages.toml"
BUILT_IN = Path(__file__).parent.with_name(FILE_NAME)


def _inside_folder(text: str) -> str:
    path = PurePosixPath(fields.argument(text))
    if path.is_absolute() or ".." in path.parts or not path.name:
        raise ValueError(f"{text!r} must be a relative path without '..'")
    return text


class _Flavour(Table):
    install: fields.RequirementField
    gpu: bool
    when: fields.Clauses = {}
    platform: str | None = None


class _Family(Table):
    members: list[fields.PackageName] = []
    extras: list[fields.PackageName] = []
    flavours: list[_Flavour] = []


class _Recipe(Table):
    when: fields.Clauses = {}
    against: list[fields.PackageName] = []
    requires: list[fields.RequirementField] = []
    env: fields.Variables = {}
    files: dict[Annotated[str, AfterValidator(_inside_folder)], str] = {}
    memory: fields.Size = 2**31


class _File(Table):
    env: fields.Variables = {}
    families: dict[fields.PackageName, _Family] = {}
    constraints: list[fields.ConstraintTable] = []
    recipes: dict[fields.PackageName, Annotated[list[_Recipe], BeforeValidator(fields.as_list)]] = {}


def read_facts(project_root: Path) -> Facts:
    built_in, own = _read(BUILT_IN, Facts()), project_root / FILE_NAME
    return _read(own, built_in) if own.exists() else replace(built_in, own_digest="")


def _read(path: Path, base: Facts) -> Facts:
    """The file's families and recipes go first, so they win."""
    document = parse_toml(read_text(path), path)
    file = document.validate(_File)
    added = [Family(name, tuple(one.members), tuple(one.extras)) for name, one in file.families.items()]
    names = Facts(families=(*added, *base.families))
    families = [replace(one, flavours=_flavours(file.families[one.name], names)) for one in added]
    recipes = [_recipe(name, table, names) for name, tables in file.recipes.items() for table in tables]
    return Facts(
        families=(*families, *(one for one in base.families if one.name not in file.families)),
        constraints=(*base.constraints, *(table.frozen(names) for table in file.constraints)),
        recipes=(*recipes, *base.recipes),
        env={**base.env, **file.env},
        own_digest=digest(document.data.get("families"), document.data.get("constraints")),
    )


def _flavours(family: _Family, names: Facts) -> tuple[Flavour, ...]:
    # Read with no families, so that each flavour keeps its own name and extras.
    return tuple(
        Flavour(
            fields.needs([one.install], Facts())[0], one.gpu, fields.condition(one.when, names), one.platform
        )
        for one in family.flavours
    )


def _recipe(name: str, table: _Recipe, names: Facts) -> Recipe:
    against = tuple(names.family(other).name for other in table.against)
    requires, when = fields.needs(table.requires, names), fields.condition(table.when, names)
    return Recipe(name, against, requires, table.env, table.files, table.memory, when)
