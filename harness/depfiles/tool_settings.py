"""The settings of Poetry, PDM and Pipenv that bear on what a side holds, beside its requirements."""

import contextlib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from harness.core.errors import UsageError
from harness.depfiles.listing import PUBLIC_INDEX, Listing, table_at
from harness.depfiles.origin import Origin
from harness.depfiles.pdm import source_address
from harness.depfiles.setting import Reach, Setting, UnappliedSetting
from harness.resolve.pip_options import is_on
from harness.resolve.settings import BEST_OF_ALL, Toml, variable_part

# The flags that [tool.pdm.options] may add to PDM's commands, by the packages that they can change.
_PDM_FLAGS = {
    Reach.BUILT: "--no-isolation -C --config-setting",
    Reach.OPEN: (
        "--pre --prerelease --exclude-newer --override --update-eager --update-all direct_minimal_versions"
    ),
    Reach.ALL: "-G --group --with --without --prod --production --no-default",
}


class _ToolConfig:
    """A tool's settings files, the one that counts most first."""

    def __init__(self, origin: Origin, project_file: Path, *machine_files: Path) -> None:
        self.tables = {project_file: _read_toml(origin, project_file)}
        self.tables |= {path: _read_toml(Origin(), path) for path in machine_files}

    def find(self, key: str, variable: str = "") -> Setting | None:
        """Return the setting with this dotted key, or the variable that outranks it."""
        if variable and os.environ.get(variable):
            return Setting(variable, os.environ[variable])
        for path, table in self.tables.items():
            value = table_at(table, *key.split("."))
            if value != {}:
                return Setting(key, value, path)
        return None


def add_poetry_settings(listing: Listing, origin: Origin, folder: Path) -> None:
    """Apply what Poetry would for the project in this folder, or note it as unapplied."""
    home = os.environ.get("POETRY_CONFIG_DIR") or platformdirs.user_config_dir("pypoetry", roaming=True)
    config = _ToolConfig(origin, folder / "poetry.toml", Path(home, "config.toml"))

    def find(key: str) -> Setting | None:
        return config.find(key, f"POETRY_{variable_part(key)}")

    for key in ("no-binary", "only-binary"):
        _add_binary_setting(listing, key, find(f"installer.{key}"))
    age = find("solver.min-release-age")
    if age and int(age.value):
        listing.uv_settings["exclude-newer"] = f"{int(age.value)} days"
        if exempt := find("solver.min-release-age-exclude"):
            listing.uv_settings["exclude-newer-package"] = dict.fromkeys(exempt.words(), False)
        _note_unapplied(listing, find("solver.min-release-age-exclude-source"), Reach.OPEN)
    site_packages = find("virtualenvs.options.system-site-packages")
    if site_packages and is_on(site_packages.value):
        _note_unapplied(listing, site_packages, Reach.ALL)
    _note_unapplied(listing, find("installer.build-config-settings"), Reach.BUILT)
    for name in os.environ:
        if name.startswith("POETRY_INSTALLER_BUILD_CONFIG_SETTINGS_"):
            _note_unapplied(listing, Setting(name, os.environ[name]), Reach.BUILT)
    project = _ToolConfig(origin, folder / "pyproject.toml")
    _note_unapplied(listing, project.find("tool.poetry.build-constraints"), Reach.BUILT)


def add_pdm_settings(listing: Listing, origin: Origin, folder: Path) -> None:
    """Apply what PDM would for the project in this folder, or note it as unapplied."""
    user_file = os.environ.get("PDM_CONFIG_FILE") or platformdirs.user_config_path("pdm") / "config.toml"
    site_file = platformdirs.site_config_path("pdm") / "config.toml"
    config = _ToolConfig(origin, folder / "pdm.toml", Path(user_file), site_file)
    project = _ToolConfig(origin, folder / "pyproject.toml")

    _add_pdm_resolution(listing, project, config)
    isolation = config.find("build_isolation", "PDM_BUILD_ISOLATION")
    if isolation and not is_on(isolation.value):
        listing.unapplied.append(UnappliedSetting(isolation, Reach.BUILT))
    for command in ("add", "install", "lock", "sync"):
        if options := project.find(f"tool.pdm.options.{command}"):
            _note_pdm_flags(listing, options)
    project_source_names = set()
    if sources := project.find("tool.pdm.source"):
        for source in sources.value:
            project_source_names.add(source.get("name"))
            excluded = source.get("exclude_packages", [])
            if set(excluded) - {"*"}:
                _note_unapplied(listing, Setting("exclude_packages", excluded, sources.file), Reach.OPEN)
    _add_stored_indexes(listing, config, project_source_names)


def _add_pdm_resolution(listing: Listing, project: _ToolConfig, config: _ToolConfig) -> None:
    """Apply [tool.pdm.resolution], and the variables that stand for its keys."""

    def find(key: str, variable: str = "") -> Setting | None:
        return project.find(f"tool.pdm.resolution.{key}", variable)

    _add_binary_setting(listing, "no-binary", find("no-binary", "PDM_NO_BINARY"))
    _add_binary_setting(listing, "only-binary", find("only-binary", "PDM_ONLY_BINARY"))
    _note_unapplied(listing, find("prefer-binary", "PDM_PREFER_BINARY"), Reach.OPEN_AND_BUILT)
    prereleases = find("allow-prereleases")
    if prereleases and prereleases.value:
        listing.uv_settings["prerelease"] = "allow"
    if excluded := find("excludes"):
        listing.uv_settings["exclude-dependencies"] = excluded.words()
    if cutoff := find("exclude-newer") or config.find("strategy.exclude-newer"):
        listing.uv_settings["exclude-newer"] = cutoff.value
    if overrides := os.environ.get("PDM_OVERRIDE"):
        _note_unapplied(listing, Setting("PDM_OVERRIDE", overrides), Reach.OPEN)


def _note_pdm_flags(listing: Listing, options: Setting) -> None:
    words = set()
    for option in options.words():
        words.update(option.split("="))
    # A group's name may follow -G without a space.
    words |= {word[:2] for word in words}
    for reach, flags in _PDM_FLAGS.items():
        if words.intersection(flags.split()):
            _note_unapplied(listing, options, reach)


def add_pipenv_settings(listing: Listing, origin: Origin, folder: Path) -> None:
    """Apply what Pipenv would for the project in this folder, or note it as unapplied."""
    pipfile = _ToolConfig(origin, folder / "Pipfile")
    prereleases = pipfile.find("pipenv.allow_prereleases")
    if prereleases and prereleases.value:
        listing.uv_settings["prerelease"] = "allow"
    if cutoff := pipfile.find("pipenv.cool-down-period"):
        listing.uv_settings["exclude-newer"] = cutoff.value
    if categories := os.environ.get("PIPENV_DEFAULT_CATEGORIES"):
        _note_unapplied(listing, Setting("PIPENV_DEFAULT_CATEGORIES", categories), Reach.ALL)
    if is_on(os.environ.get("PIPENV_SITE_PACKAGES")):
        _note_unapplied(listing, Setting("PIPENV_SITE_PACKAGES", value=True), Reach.ALL)


def _add_stored_indexes(listing: Listing, config: _ToolConfig, project_source_names: set[str]) -> None:
    """Add the indexes of `pdm config`. One that the project names has only its credentials there."""
    ignore_stored = config.find("pypi.ignore_stored_index", "PDM_IGNORE_STORED_INDEX")
    if ignore_stored and is_on(ignore_stored.value):
        return
    project_order = [*listing.indexes, listing.default_index or PUBLIC_INDEX]
    public_source = {}
    for key in ("url", "username", "password"):
        if setting := config.find(f"pypi.{key}", f"PDM_PYPI_{key.upper()}"):
            public_source[key] = setting.value
    search_order = []
    for url in project_order:
        if url == PUBLIC_INDEX and "url" in public_source:
            search_order.append(source_address(public_source))
        else:
            search_order.append(url)
    for name, source in _sources_in(config):
        if name not in project_source_names:
            search_order.append(source_address(source))
    if search_order != project_order:
        listing.search_only(search_order, listing.strategy or BEST_OF_ALL)


def _sources_in(config: _ToolConfig) -> Iterator[tuple[str, Toml]]:
    for table in config.tables.values():
        for name, source in table.get("pypi", {}).items():
            if isinstance(source, dict) and "url" in source:
                yield name, source


def _add_binary_setting(listing: Listing, key: str, setting: Setting | None) -> None:
    """Apply a list of the packages that are to be built, or not to be. `true` stands for all."""
    if setting and str(setting.value).lower() not in ("false", "0"):
        listing.uv_settings.setdefault("pip", {})[key] = (
            [":all:"] if is_on(setting.value) else setting.words()
        )


def _note_unapplied(listing: Listing, setting: Setting | None, reach: Reach) -> None:
    if setting and setting.value:
        listing.unapplied.append(UnappliedSetting(setting, reach))


def _read_toml(origin: Origin, path: Path) -> Toml:
    # A file that its own tool cannot read is for that tool to report.
    with contextlib.suppress(UsageError, ValueError, OSError):
        return tomllib.loads(origin.text(path)) if origin.has_file(path) else {}
    return {}
