"""pixi's manifest, which is pixi.toml or the [tool.pixi] tables of pyproject.toml."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.conda import add_conda_package
from harness.depfiles.interface import DependencyFile
from harness.depfiles.listing import (
    Entry,
    InstallChoice,
    Listing,
    as_table,
    lenient_requirement,
    own_spellings,
    table_at,
)
from harness.depfiles.origin import absolute
from harness.depfiles.pixi_lock import conda_platform
from harness.depfiles.pixi_settings import add_pixi_settings
from harness.depfiles.pixi_staleness import ManifestDemands
from harness.depfiles.pyproject import read_pyproject
from harness.project.document import Document
from harness.resolve.package_files import source_url
from harness.resolve.settings import Toml

# The targets that apply to this system, the most specific last.
_TARGETS = ("unix", conda_platform().partition("-")[0], conda_platform())

# The keys that lead to a table or a value of the manifest.
Keys = tuple[str, ...]


class _PixiRequirement(NamedTuple):
    keys: Keys
    name: str
    table: Toml


class _ChosenFeatures(NamedTuple):
    """The parts of a manifest that make up the environment which the user chose."""

    features: list[str]
    # The chosen environments that are written as a table, which may also list packages itself.
    environments_with_tables: list[str]
    has_default_feature: bool


def pixi_keys(document: Document) -> Keys | None:
    """Return the keys under which the file has pixi's tables, or None if it is no manifest of pixi's."""
    if "pixi" in table_at(document.data, "tool"):
        return ("tool", "pixi")
    if document.path.name == "pixi.toml" or "channels" in table_at(document.data, "workspace"):
        return ()
    return None


def features_by_environment(manifest: Document) -> dict[str, list[str]]:
    features = {}
    for name, value in table_at(_pixi_table(manifest), "environments").items():
        if isinstance(value, list):
            features[name] = value
        else:
            features[name] = value.get("features", [])
    return features


def read_manifest(manifest: Document, file: DependencyFile) -> tuple[Listing, ManifestDemands]:
    """Read the default environment, or the environments and features that are named as groups."""
    root = pixi_keys(manifest) or ()
    chosen = _chosen_features(manifest, file.choice)
    listing = _read_standard_tables(manifest, chosen, file.choice) if root else Listing("pixi")
    listing.files.append(manifest.path)

    feature_keys = []
    if chosen.has_default_feature:
        feature_keys.append(root)
    feature_keys += [(*root, "feature", name) for name in chosen.features]
    feature_keys += [(*root, "environments", name) for name in chosen.environments_with_tables]

    pypi_entries = [entry for entry in listing.entries if entry.role == "direct"]
    for keys, name, table in _requirements(manifest, feature_keys, "dependencies"):
        spec = f"{name} {table.get('version', '*')} {table.get('build', '')}"
        add_conda_package(spec, manifest.path, manifest.line(keys), listing, file.facts)
    for requirement in _requirements(manifest, feature_keys, "pypi-dependencies"):
        entry = _pypi_entry(requirement, manifest)
        listing.entries.append(entry)
        pypi_entries.append(entry)
    feature_tables = [table_at(manifest.data, *keys) for keys in feature_keys]
    add_pixi_settings(listing, manifest, _pixi_table(manifest), feature_tables)
    return listing, _demands(manifest, feature_keys, pypi_entries, file)


def _pixi_table(manifest: Document) -> Any:
    return table_at(manifest.data, *(pixi_keys(manifest) or ()))


def _chosen_features(manifest: Document, choice: InstallChoice) -> _ChosenFeatures:
    pixi = _pixi_table(manifest)
    environments = features_by_environment(manifest)
    known_names = [*environments, *pixi.get("feature", {}), *table_at(manifest.data, "dependency-groups")]
    names = own_spellings("group", choice.groups, known_names, manifest.path)
    chosen_environments = [name for name in names if name in environments] or ["default"]
    features = []
    tables = {}
    for name in chosen_environments:
        features += environments.get(name, [])
        table = table_at(pixi, "environments", name)
        if isinstance(table, dict):
            tables[name] = table
    features += [name for name in names if name not in environments]
    all_refuse_the_default = all(
        tables.get(name, {}).get("no-default-feature") for name in chosen_environments
    )
    return _ChosenFeatures(features, list(tables), has_default_feature=not all_refuse_the_default)


def _read_standard_tables(manifest: Document, chosen: _ChosenFeatures, choice: InstallChoice) -> Listing:
    """Read a pyproject.toml's own requirements. To pixi, each of its extras and groups is a feature."""
    offered_extras = table_at(manifest.data, "project", "optional-dependencies")
    offered_groups = table_at(manifest.data, "dependency-groups")
    extras = (*choice.extras, *(name for name in chosen.features if name in offered_extras))
    groups = tuple(name for name in chosen.features if name in offered_groups)
    listing = read_pyproject(manifest, InstallChoice(groups=groups, extras=extras), with_defaults=False)
    listing.kind = "pixi"
    listing.projects.append(manifest.path.parent)
    if not chosen.has_default_feature:
        default_entries = read_pyproject(manifest, InstallChoice(), with_defaults=False).entries
        listing.entries = [entry for entry in listing.entries if entry not in default_entries]
    return listing


def _pypi_entry(requirement: _PixiRequirement, manifest: Document) -> Entry:
    table = requirement.table
    return Entry(
        name=canonicalize_name(requirement.name),
        specifier=str(SpecifierSet(table.get("version", "").removeprefix("*"))),
        extras=tuple(table.get("extras", ())),
        pythons=pythons_where(table.get("env-markers", "")),
        url=source_url(table),
        path=manifest.path,
        line=manifest.line(requirement.keys),
        index=table.get("index"),
    )


def _demands(
    manifest: Document, feature_keys: Sequence[Keys], pypi_entries: list[Entry], file: DependencyFile
) -> ManifestDemands:
    """Return all that the lock has to satisfy for these features."""

    def conda_requirements(*kinds: str) -> list[tuple[str, Toml]]:
        named_tables = []
        for kind in kinds:
            for requirement in _requirements(manifest, feature_keys, kind):
                named_tables.append((requirement.name.lower(), requirement.table))
        return named_tables

    root = pixi_keys(manifest) or ()
    conda = conda_requirements("dependencies", "host-dependencies", "build-dependencies")
    requires_python = table_at(manifest.data, "project").get("requires-python")
    if root and requires_python and "python" not in dict(conda):
        # To conda, ==3.11 is one release.
        version = re.sub(r"^==(3\.\d+)$", r"\1.*", requires_python.replace(" ", ""))
        conda.append(("python", {"version": version}))
    settings_keys = [(*root, "workspace"), (*root, "project"), *feature_keys]
    settings_tables = [table_at(manifest.data, *keys) for keys in settings_keys]
    return ManifestDemands(
        conda=conda,
        constraints=conda_requirements("constraints"),
        pypi=pypi_entries,
        overrides=_overrides(manifest, settings_keys),
        has_unnamed_packages=bool(conda_requirements("dev")),
        local_requirements=partial(_local_requirements, file),
        channels=_channels(settings_tables),
        indexes=_indexes(settings_tables),
    )


def _overrides(manifest: Document, settings_keys: Sequence[Keys]) -> dict[str, str]:
    option_keys = [(*keys, "pypi-options") for keys in settings_keys]
    return {
        canonicalize_name(override.name): override.table.get("version", "").removeprefix("*")
        for override in _requirements(manifest, option_keys, "dependency-overrides")
    }


def _channels(settings_tables: Sequence[Toml]) -> list[str]:
    channels = []
    for table in settings_tables:
        for channel in table.get("channels", []):
            channels.append(channel if isinstance(channel, str) else channel["channel"])
    return channels


def _indexes(settings_tables: Sequence[Toml]) -> list[str]:
    """Return the indexes in force. A feature's index replaces the workspace's, and further indexes add up."""
    main_index = []
    extra_indexes = []
    for table in settings_tables:
        options = table.get("pypi-options", {})
        if "index-url" in options:
            main_index = [options["index-url"]]
        extra_indexes += options.get("extra-index-urls", [])
    return main_index + extra_indexes


def _local_requirements(file: DependencyFile, location: str) -> list[str] | None:
    """Return what the project at a location in the lock requires, if its pyproject.toml spells that out."""
    if "://" in location:
        return None
    pyproject = file.projects.pyproject_in(absolute(location, file.path.parent))
    if pyproject is None:
        return None
    project = table_at(pyproject.data, "project")
    if not project or {"dependencies", "optional-dependencies"}.intersection(project.get("dynamic", [])):
        return None
    lines = list(project.get("dependencies", []))
    for extra, texts in project.get("optional-dependencies", {}).items():
        for requirement in map(lenient_requirement, texts):
            marker = f"extra == '{extra}'"
            if requirement.marker:
                marker += f" and ({requirement.marker})"
            requirement.marker = Marker(marker)
            lines.append(str(requirement))
    return lines


def _requirements(manifest: Document, feature_keys: Sequence[Keys], kind: str) -> Iterator[_PixiRequirement]:
    """Yield each feature's requirements of this kind. A target's requirement replaces the general one."""
    for feature in feature_keys:
        table_keys = [(*feature, kind)]
        table_keys += [(*feature, "target", target, kind) for target in _TARGETS]
        by_name = {}
        for keys in table_keys:
            for name, value in table_at(manifest.data, *keys).items():
                by_name[name] = _PixiRequirement((*keys, name), name, _with_inherited(manifest, name, value))
        yield from by_name.values()


def _with_inherited(manifest: Document, name: str, value: Any) -> Toml:
    """Return a requirement's table, with what it inherits from the workspace's."""
    table = as_table(value)
    if table.get("workspace"):
        inherited = table_at(_pixi_table(manifest), "workspace", "dependencies", name)
        return {**as_table(inherited), **table}
    return table
