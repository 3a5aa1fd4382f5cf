"""Whether a new folder at the top of a team's project would change what is built from it.

The rules are those of `ConfigDiscovery` in setuptools/discovery.py. They are applied to the project's files
as they read, since asking setuptools would need an environment and would run setup.py.
"""

import ast
import configparser
import os
import re
import tomllib
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

# The names that setuptools does not take for a package, and for a module, in a flat layout.
_NO_PACKAGES = {
    *("ci", "bin", "debian", "doc", "docs", "documentation", "manpages", "news", "newsfragments"),
    *("changelog", "test", "tests", "unit_test", "unit_tests", "example", "examples", "scripts", "tools"),
    *("util", "utils", "python", "build", "dist", "venv", "env", "requirements", "tasks", "fabfile"),
    *("site_scons", "benchmark", "benchmarks", "exercise", "exercises", "htmlcov", "ez_setup"),
}
_NO_MODULES = {
    *("setup", "conftest", "test", "tests", "example", "examples", "build", "toxfile", "noxfile"),
    *("pavement", "dodo", "tasks", "fabfile", "SConstruct", "Sconstruct", "sConstruct", "sconstruct"),
    *("conanfile", "manage", "benchmark", "benchmarks", "exercise", "exercises"),
}
# In the order in which `find_namespace_packages` takes them.
_SEARCH_OPTIONS = ("where", "exclude", "include")


@dataclass(frozen=True)
class _NamespaceSearch:
    """A search for namespace packages, to which any folder is a package."""

    where: Sequence[str] = (".",)
    exclude: Sequence[str] = ()
    include: Sequence[str] = ("*",)

    def finds(self, name: str) -> bool:
        """Return whether it would take a folder of this name at the top of the project."""
        return (
            any(os.path.normpath(folder) == "." for folder in self.where)
            and any(fnmatchcase(name, pattern) for pattern in self.include)
            and not any(fnmatchcase(name, pattern) for pattern in self.exclude)
        )


@dataclass
class _SetuptoolsConfiguration:
    """A project's settings for setuptools. If it `lists_contents`, there is no automatic discovery."""

    lists_contents: bool = False
    searches: list[_NamespaceSearch] = field(default_factory=list)
    package_dir: dict[str, str] = field(default_factory=dict)


def is_hurt_by_folder(root: Path, name: str, not_the_teams: Collection[str] = ()) -> bool:
    """Return whether such a folder would stop the project's build, or get into its distribution.

    The answer is for the project without that folder, and without those that are `not_the_teams`.
    """
    pyproject = _read_pyproject(root)
    is_a_package = "project" in pyproject and not _is_no_package(pyproject)
    if not is_a_package and not _declares_a_build(root, pyproject):
        return False
    if os.path.isfile(root / name / "__init__.py"):
        return True
    if not _is_built_by_setuptools(pyproject):
        return False

    configuration = _read_configuration(root, pyproject)
    if configuration.lists_contents:
        return any(search.finds(name) for search in configuration.searches)
    if configuration.package_dir.keys() - {""}:
        return False
    source_folder = configuration.package_dir.get("", "src")
    if os.path.isdir(root / source_folder):
        return _NamespaceSearch(where=[source_folder]).finds(name)
    return _hurts_flat_layout(root, pyproject, not_the_teams)


def _hurts_flat_layout(root: Path, pyproject: dict[str, Any], not_the_teams: Collection[str]) -> bool:
    """Return whether one more folder would spoil setuptools' discovery at the top of the project."""
    # With several packages, or no package and several modules, it does not build anyway.
    if packages := top_level_packages(root) - {*not_the_teams}:
        return len(packages) == 1
    modules = _top_level_modules(root)
    if _declares_a_build(root, pyproject):
        return len(modules) <= 1
    # An application's file only lists what it needs, and installing that goes on working.
    return len(modules) == 1 and _offers_module(pyproject["project"], modules[0])


def top_level_packages(root: Path) -> set[str]:
    """Return the folders that setuptools takes for packages in a flat layout. They need no __init__.py."""
    return {
        path.name
        for path in root.glob("[!_]*")
        if path.name.isidentifier() and path.name not in _NO_PACKAGES and os.path.isdir(path)
    }


def _top_level_modules(root: Path) -> list[str]:
    names = [path.stem for path in root.glob("[!_]*.py")]
    return [name for name in names if name.isidentifier() and name not in _NO_MODULES]


def _offers_module(project: Any, module: str) -> bool:
    """Return whether the project is installed for this module's sake."""
    if not isinstance(project, dict):
        return False
    if project.keys() & {"scripts", "gui-scripts", "entry-points"}:
        return True
    return canonicalize_name(str(project.get("name"))) == canonicalize_name(module)


def _declares_a_build(root: Path, pyproject: dict[str, Any]) -> bool:
    return (
        "build-system" in pyproject
        or os.path.isfile(root / "setup.py")
        or bool(_table_at(pyproject, "tool", "setuptools"))
        or _table_at(pyproject, "tool", "uv").get("package") is True
        or (bool(pyproject) and _read_setup_cfg(root).has_option("metadata", "name"))
    )


def _is_no_package(pyproject: dict[str, Any]) -> bool:
    return (
        _table_at(pyproject, "tool", "uv").get("package") is False
        or _table_at(pyproject, "tool", "poetry").get("package-mode") is False
    )


def _is_built_by_setuptools(pyproject: dict[str, Any]) -> bool:
    system = _table_at(pyproject, "build-system")
    if "backend-path" in system:
        # A backend in the project's own tree mostly wraps the one that it requires.
        return "setuptools" in str(system.get("requires"))
    return str(system.get("build-backend", "setuptools")).startswith("setuptools")


def _read_configuration(root: Path, pyproject: dict[str, Any]) -> _SetuptoolsConfiguration:
    configuration = _SetuptoolsConfiguration()
    _add_setup_cfg(configuration, _read_setup_cfg(root))
    _add_setup_py(configuration, root / "setup.py", has_project_table="project" in pyproject)

    table = _table_at(pyproject, "tool", "setuptools")
    if table.keys() & {"packages", "py-modules"}:
        configuration.lists_contents = True
    configuration.package_dir.update(_table_at(table, "package-dir"))
    if "find" in _table_at(table, "packages"):
        find = _table_at(table, "packages", "find")
        if find.get("namespaces", True):
            configuration.searches.append(_search_with(find))
    return configuration


def _add_setup_cfg(configuration: _SetuptoolsConfiguration, parser: configparser.RawConfigParser) -> None:
    def values(section: str, key: str) -> list[str]:
        parts = re.split(r"[,\n]", parser.get(section, key, fallback=""))
        return [part.strip() for part in parts if part.strip()]

    if values("options", "packages") or values("options", "py_modules"):
        configuration.lists_contents = True
    for line in values("options", "package_dir"):
        package, _, folder = line.partition("=")
        configuration.package_dir[package.strip()] = folder.strip()
    if values("options", "packages") == ["find_namespace:"]:
        options = {key: values("options.packages.find", key) for key in _SEARCH_OPTIONS}
        configuration.searches.append(_search_with(options))


def _add_setup_py(configuration: _SetuptoolsConfiguration, path: Path, *, has_project_table: bool) -> None:
    """Add what setup.py is seen to say. What it works out as it runs is taken to leave the defaults."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("find_namespace_packages"):
            configuration.searches.append(_search_of_call(node))

    arguments = _possible_setup_arguments(nodes)

    if arguments.keys() & {"packages", "py_modules"}:
        configuration.lists_contents = True
    if "ext_modules" in arguments and not has_project_table:
        configuration.lists_contents = True
    if "package_dir" in arguments:
        package_dir = _literal_value(arguments["package_dir"])
        if isinstance(package_dir, dict):
            configuration.package_dir.update(package_dir)


def _possible_setup_arguments(nodes: Sequence[ast.AST]) -> dict[object, ast.expr]:
    """Return every keyword argument and every entry of a dictionary, by its name.

    The arguments of setup() are often collected in a dictionary first.
    """
    arguments: dict[object, ast.expr] = {}
    for node in nodes:
        if isinstance(node, ast.keyword):
            arguments[node.arg] = node.value
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant):
                    arguments[key.value] = value
    return arguments


def _search_of_call(call: ast.Call) -> _NamespaceSearch:
    """Return the search that a call of `find_namespace_packages` makes."""
    arguments = dict(zip(_SEARCH_OPTIONS, call.args, strict=False))
    arguments.update({keyword.arg: keyword.value for keyword in call.keywords if keyword.arg})
    return _search_with({name: _literal_value(value) for name, value in arguments.items()})


def _search_with(options: dict[str, Any]) -> _NamespaceSearch:
    """Return the search with these options. One that is empty or not understood has its default."""
    understood = {}
    for key in _SEARCH_OPTIONS:
        value = options.get(key)
        if value and isinstance(value, str):
            understood[key] = [value]
        elif value and isinstance(value, list | tuple):
            understood[key] = [str(pattern) for pattern in value]
    return _NamespaceSearch(**understood)


def _literal_value(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def _table_at(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Return the table that these keys lead to, or an empty one if there is none."""
    for key in keys:
        value = data.get(key)
        data = value if isinstance(value, dict) else {}
    return data


def _read_pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return {}


def _read_setup_cfg(root: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(root / "setup.cfg", encoding="utf-8")
    except (configparser.Error, ValueError):
        return configparser.RawConfigParser()
    return parser
