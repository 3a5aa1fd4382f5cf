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
from harness.depfiles.setting import Reach, Setting, Unapplied
from harness.resolve.pip_options import is_on
from harness.resolve.settings import BEST_OF_ALL, Toml, variable_part

# Of what [tool.pdm.options] adds to PDM's commands.
_PDM_FLAGS = {
    Reach.BUILT: "--no-isolation -C --config-setting",
    Reach.OPEN: (
        "--pre --prerelease --exclude-newer --override --update-eager --update-all direct_minimal_versions"
    ),
    Reach.ALL: "-G --group --with --without --prod --production --no-default",
}


class _Files:
    """A tool's settings files, the one that counts most first."""

    def __init__(self, origin: Origin, project_file: Path, *machine_files: Path) -> None:
        self.tables = {project_file: _toml(origin, project_file)}
        self.tables |= {path: _toml(Origin(), path) for path in machine_files}

    def find(self, key: str, variable: str = "") -> Setting | None:
        """Return the setting with this dotted key, or the variable that outranks it."""
        if variable and os.environ.get(variable):
            return Setting(variable, os.environ[variable])
        for path, table in self.tables.items():
            if (value := table_at(table, *key.split("."))) != {}:
                return Setting(key, value, path)
        return None


def add_poetry_settings(listing: Listing, origin: Origin, folder: Path) -> None:
    """Apply what Poetry would for the project in this folder, or note it as unapplied."""
    home = os.environ.get("POETRY_CONFIG_DIR") or platformdirs.user_config_dir("pypoetry", roaming=True)
    files = _Files(origin, folder / "poetry.toml", Path(home, "config.toml"))

    def find(key: str) -> Setting | None:
        return files.find(key, f"POETRY_{variable_part(key)}")

    for key in ("no-binary", "only-binary"):
        _add_formats(listing, key, find(f"installer.{key}"))
    if (age := find("solver.min-release-age")) and int(age.value):
        listing.uv["exclude-newer"] = f"{int(age.value)} days"
        if exempt := find("solver.min-release-age-exclude"):
            listing.uv["exclude-newer-package"] = dict.fromkeys(exempt.words(), False)
        _note(listing, find("solver.min-release-age-exclude-source"), Reach.OPEN)
    if (shared := find("virtualenvs.options.system-site-packages")) and is_on(shared.value):
        _note(listing, shared, Reach.ALL)
    _note(listing, find("installer.build-config-settings"), Reach.BUILT)
    for name in os.environ:
        if name.startswith("POETRY_INSTALLER_BUILD_CONFIG_SETTINGS_"):
            _note(listing, Setting(name, os.environ[name]), Reach.BUILT)
    project = _Files(origin, folder / "pyproject.toml")
    _note(listing, project.find("tool.poetry.build-constraints"), Reach.BUILT)


def add_pdm_settings(listing: Listing, origin: Origin, folder: Path) -> None:
    """Apply what PDM would for the project in this folder, or note it as unapplied."""
    users = os.environ.get("PDM_CONFIG_FILE") or platformdirs.user_config_path("pdm") / "config.toml"
    files = _Files(
        origin, folder / "pdm.toml", Path(users), platformdirs.site_config_path("pdm") / "config.toml"
    )
    project = _Files(origin, folder / "pyproject.toml")

    def resolution(key: str, variable: str = "") -> Setting | None:
        return project.find(f"tool.pdm.resolution.{key}", variable)

    _add_formats(listing, "no-binary", resolution("no-binary", "PDM_NO_BINARY"))
    _add_formats(listing, "only-binary", resolution("only-binary", "PDM_ONLY_BINARY"))
    _note(listing, resolution("prefer-binary", "PDM_PREFER_BINARY"), Reach.OPEN_AND_BUILT)
    if (early := resolution("allow-prereleases")) and early.value:
        listing.uv["prerelease"] = "allow"
    if excluded := resolution("excludes"):
        listing.uv["exclude-dependencies"] = excluded.words()
    if cutoff := resolution("exclude-newer") or files.find("strategy.exclude-newer"):
        listing.uv["exclude-newer"] = cutoff.value
    if overrides := os.environ.get("PDM_OVERRIDE"):
        _note(listing, Setting("PDM_OVERRIDE", overrides), Reach.OPEN)
    if (isolation := files.find("build_isolation", "PDM_BUILD_ISOLATION")) and not is_on(isolation.value):
        listing.unapplied.append(Unapplied(isolation, Reach.BUILT))
    for command in ("add", "install", "lock", "sync"):
        if options := project.find(f"tool.pdm.options.{command}"):
            typed = {part for word in options.words() for part in word.split("=")}
            # A group's name may follow -G without a space.
            typed |= {word[:2] for word in typed}
            for reach, flags in _PDM_FLAGS.items():
                if typed.intersection(flags.split()):
                    _note(listing, options, reach)
    sources = project.find("tool.pdm.source")
    for source in sources.value if sources else ():
        if sources and set(source.get("exclude_packages", [])) - {"*"}:
            _note(listing, Setting("exclude_packages", source["exclude_packages"], sources.file), Reach.OPEN)
    _add_stored_indexes(
        listing, files, {source.get("name") for source in sources.value} if sources else set()
    )


def add_pipenv_settings(listing: Listing, origin: Origin, folder: Path) -> None:
    """Apply what Pipenv would for the project in this folder, or note it as unapplied."""
    pipfile = _Files(origin, folder / "Pipfile")
    if (early := pipfile.find("pipenv.allow_prereleases")) and early.value:
        listing.uv["prerelease"] = "allow"
    if cutoff := pipfile.find("pipenv.cool-down-period"):
        listing.uv["exclude-newer"] = cutoff.value
    if categories := os.environ.get("PIPENV_DEFAULT_CATEGORIES"):
        _note(listing, Setting("PIPENV_DEFAULT_CATEGORIES", categories), Reach.ALL)
    if is_on(os.environ.get("PIPENV_SITE_PACKAGES")):
        _note(listing, Setting("PIPENV_SITE_PACKAGES", True), Reach.ALL)


def _add_stored_indexes(listing: Listing, files: _Files, projects_own: set[str]) -> None:
    """Add the indexes of `pdm config`. One that the project names has only its credentials there."""
    if (ignores := files.find("pypi.ignore_stored_index", "PDM_IGNORE_STORED_INDEX")) and is_on(
        ignores.value
    ):
        return
    order = [*listing.indexes, listing.default_index or PUBLIC_INDEX]
    public = {
        key: found.value
        for key in ("url", "username", "password")
        if (found := files.find(f"pypi.{key}", f"PDM_PYPI_{key.upper()}"))
    }
    stored = [source_address(public) if url == PUBLIC_INDEX and "url" in public else url for url in order]
    stored += [source_address(source) for name, source in _stored_sources(files) if name not in projects_own]
    if stored != order:
        listing.search(stored, listing.strategy or BEST_OF_ALL)


def _stored_sources(files: _Files) -> Iterator[tuple[str, Toml]]:
    for table in files.tables.values():
        for name, source in table.get("pypi", {}).items():
            if isinstance(source, dict) and "url" in source:
                yield name, source


def _add_formats(listing: Listing, key: str, setting: Setting | None) -> None:
    """Apply a list of the packages that are to be built, or not to be. `true` stands for all."""
    if setting and str(setting.value).lower() not in ("false", "0"):
        listing.uv.setdefault("pip", {})[key] = [":all:"] if is_on(setting.value) else setting.words()


def _note(listing: Listing, setting: Setting | None, reach: Reach) -> None:
    if setting and setting.value:
        listing.unapplied.append(Unapplied(setting, reach))


def _toml(origin: Origin, path: Path) -> Toml:
    # A file that its own tool cannot read is for that tool to report.
    with contextlib.suppress(UsageError, ValueError, OSError):
        return tomllib.loads(origin.text(path)) if origin.has(path) else {}
    return {}
