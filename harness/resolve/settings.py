"""Where packages come from, by the user's uv settings or, where uv has none, by pip's."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote_to_bytes, urlsplit

from packaging.utils import canonicalize_name

from harness.core.errors import UsageError
from harness.resolve.access import Access, access_of
from harness.resolve.pip_options import is_on, pip_options, project_environment
from harness.system.files import read_text
from harness.system.secrecy import with_credentials

# pip's rule: the best release of any index.
BEST_OF_ALL = "unsafe-best-match"
# uv's rule: the first index that has the name.
FIRST_INDEX = "first-index"
# Of a project's uv settings, these are about the project itself, or about which uv may read it.
_PROJECT_KEYS = (
    "required-version",
    "workspace",
    "sources",
    "package",
    "managed",
    "default-groups",
    "dependency-groups",
    "dev-dependencies",
    "conflicts",
    "environments",
    "required-environments",
    "build-backend",
)
_VERSION_KEYS = (
    "override-dependencies",
    "constraint-dependencies",
    "exclude-dependencies",
    "exclude-newer",
    "exclude-newer-package",
)
_LOCATION_KEYS = ("url", "index-url", "extra-index-url", "find-links", "cache-dir")
# A table of a file that another tool owns.
Toml = Mapping[str, Any]


@dataclass(frozen=True)
class IndexSettings:
    """The indexes and lists of links that packages come from, and how they are reached and chosen among."""

    # The folder in which these settings were read. A relative path among them starts there.
    here: Path
    # The index that is asked last. None stands for PyPI.
    default: str | None = None
    # The indexes that are asked before it.
    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    # Whether these come from pip's settings, so that uv has to be told of them.
    from_pip: bool = False
    strategy: str = FIRST_INDEX
    access: Access = field(default_factory=Access)
    insecure_hosts: tuple[str, ...] = ()
    pip_index: str | None = None
    # A side's own `exclude-newer`, and the packages that have another limit, as it was typed.
    cutoff: str | None = None
    package_cutoffs: tuple[tuple[str, str], ...] = ()
    # Constraints that every resolution keeps to.
    constraints: tuple[str, ...] = ()
    # As JSON, what uv reads in place of the project's settings that it would find. None where there are none.
    project: str | None = None
    # Whether a team's dependency file added indexes, and the lists of links that it added.
    from_files: bool = False
    files_links: tuple[str, ...] = ()
    # Names or globs of packages, each with the one index that they may come from.
    sources: tuple[tuple[str, str], ...] = ()

    def source_of(self, name: str) -> str | None:
        """Return the one index that this package may come from, if it is tied to one."""
        if url := dict(self.sources).get(name):
            return url
        for pattern, url in self.sources:
            if is_glob(pattern) and fnmatchcase(name, pattern):
                return url
        return None

    def local_places(self) -> list[str]:
        """Return the indexes and lists of links that are folders or files of this machine."""
        return [place for place in self._places() if is_local(place)]

    def remote_places(self) -> list[str]:
        """Return the indexes and lists of links that are on a server."""
        return [place for place in self._places() if not is_local(place)]

    def is_insecure(self, url: str) -> bool:
        """Return whether the user has turned off the check of this server's certificate."""
        parts = urlsplit(origin_of(url))
        names = ("*", parts.netloc, parts.netloc.rpartition(":")[0])
        return any(host.lower() in names for host in self.insecure_hosts)

    def _places(self) -> list[str]:
        sources = dict(self.sources).values()
        places = (self.default, *self.indexes, *self.find_links, *self.files_links, *sources)
        return [place for place in dict.fromkeys(places) if place]

    def with_only_index(self, index: str) -> Self:
        """Return the settings with this index, and no other place to look in."""
        return replace(self, default=index, indexes=(), find_links=(), files_links=(), sources=())

    def joined_with(self, other: Self, taken: Collection[str] = ()) -> Self:
        """Return the settings with the other's indexes too.

        The other's sources count for the packages that are `taken` from it, and for those without one here.
        """
        own_sources = {name: url for name, url in self.sources if name not in taken}
        other_indexes = [url for url in (*other.indexes, other.default) if url and url != self.default]
        gains_an_index = not set(other_indexes) <= set(self.indexes)
        return replace(
            self,
            indexes=tuple(dict.fromkeys([*self.indexes, *other_indexes])),
            strategy=self.strategy if self.indexes else other.strategy,
            from_files=self.from_files or other.from_files or gains_an_index,
            files_links=tuple(dict.fromkeys([*self.files_links, *other.files_links])),
            sources=tuple((dict(other.sources) | own_sources).items()),
        )


def read_settings(root: Path, here: Path) -> IndexSettings:
    """Return the settings that uv would find for the project in `root`, for a command that runs in `here`."""
    return machine_settings_with(project_settings(root, _text_on_disk), here)


def machine_settings_with(project: Toml | None, here: Path, environment: Path | None = None) -> IndexSettings:
    """Return this machine's settings, below those of a project and of the environment that its pip is in."""
    environment = environment or project_environment(here)
    pip = {key: option.value for key, option in pip_options(environment, here).items()}
    tables = _uv_tables(project or {}, here)
    layers = [_uv_variables_as_table(), *tables]
    without_indexes = IndexSettings(
        here=here,
        access=access_of(tables, pip, environment, here),
        insecure_hosts=_insecure_hosts(layers, pip),
        pip_index=pip.get("index-url"),
        package_cutoffs=_package_cutoffs(tables),
        project=None if project is None else json.dumps(project, default=str),
    )
    return _with_uv_indexes(without_indexes, layers) or _with_pip_indexes(without_indexes, pip)


def project_settings(start: Path, text_of: Callable[[Path], str | None]) -> dict[str, Any] | None:
    """Return the nearest uv.toml or [tool.uv], with its paths made absolute."""
    path = project_settings_file(start, text_of)
    if path is None:
        return None
    settings = {key: value for key, value in _uv_table(path, text_of).items() if key not in _PROJECT_KEYS}
    return _with_absolute_paths(settings, path.parent)


def project_settings_file(start: Path, text_of: Callable[[Path], str | None]) -> Path | None:
    """Return the file in or above this folder from which uv takes a project's settings."""
    for folder in (start, *start.parents):
        for name in ("uv.toml", "pyproject.toml"):
            if _uv_table(folder / name, text_of):
                return folder / name
    return None


def reads_project_settings() -> bool:
    """Return whether uv's variables let it look for a project's settings."""
    return not os.environ.get("UV_CONFIG_FILE") and not is_on(os.environ.get("UV_NO_CONFIG"))


def machine_uv_tables(here: Path) -> dict[Path, Toml]:
    """Return uv's settings outside any project under their files, the one that counts most first."""
    paths = [here / file for file in _machine_uv_files()]
    return {path: _uv_table(path, _text_on_disk) for path in paths}


def without_versions(project: Toml) -> dict[str, Any]:
    """Return uv's settings without those that decide versions, which exact pins are the result of."""
    settings = {key: value for key, value in project.items() if key not in _VERSION_KEYS}
    if "pip" in settings:
        settings["pip"] = without_versions(settings["pip"])
    return settings


def is_glob(name: str) -> bool:
    return bool(re.search(r"[*?[]", name))


def named_index(index: Toml) -> str:
    """Return the URL of one of uv's indexes, with the credentials that uv's variables give its name."""
    return with_credentials(index["url"], f"UV_INDEX_{variable_part(index.get('name', ''))}")


def variable_part(name: str) -> str:
    """Return a name as tools spell it within a variable, such as MY_INDEX for my-index."""
    return re.sub(r"\W", "_", name).upper()


def origin_of(url: str) -> str:
    """Return the scheme, host and port of an address, with the port spelled out."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    if not re.search(r":\d+$", host):
        host += ":80" if parts.scheme == "http" else ":443"
    return f"{parts.scheme}://{host}"


def is_local(location: str) -> bool:
    """Return whether this is a `file:` URL or a bare path."""
    return urlsplit(location).scheme in ("", "file")


def local_path(location: str, folder: Path) -> Path | None:
    """Return the path of a `file:` URL, or of a bare path from this folder, and None for any other URL."""
    if not is_local(location):
        return None
    return folder / (path_of_file_url(location) or Path(location).expanduser())


def path_of_file_url(url: str) -> Path | None:
    """Return the path that a `file:` URL stands for, or None for any other address."""
    parts = urlsplit(url)
    if parts.scheme != "file":
        return None
    return Path(os.fsdecode(unquote_to_bytes(parts.path)))


def _with_uv_indexes(settings: IndexSettings, layers: Sequence[Toml]) -> IndexSettings | None:
    """Return the settings with the indexes and links in uv's own, or None if those say nothing of any."""
    defaults = []
    indexes = []
    find_links = []
    for layer in layers:
        defaults += _uv_indexes(layer, default=True)
        indexes += _uv_indexes(layer, default=False)
        find_links += layer.get("find-links", [])
    no_index = any(layer.get("no-index") for layer in layers)
    if not (defaults or indexes or find_links or no_index):
        return None
    strategies = (layer["index-strategy"] for layer in layers if layer.get("index-strategy"))
    return replace(
        settings,
        default=next(iter(defaults), None),
        indexes=tuple(indexes),
        find_links=tuple(find_links),
        no_index=no_index,
        strategy=next(strategies, FIRST_INDEX),
    )


def _with_pip_indexes(settings: IndexSettings, pip: Mapping[str, str]) -> IndexSettings:
    return replace(
        settings,
        default=pip.get("index-url"),
        indexes=_reachable(pip.get("extra-index-url", "").split(), settings.here),
        find_links=_reachable(pip.get("find-links", "").split(), settings.here),
        no_index=is_on(pip.get("no-index")),
        from_pip=True,
        strategy=os.environ.get("UV_INDEX_STRATEGY", BEST_OF_ALL),
    )


def _insecure_hosts(layers: Sequence[Toml], pip: Mapping[str, str]) -> tuple[str, ...]:
    written = []
    for layer in layers:
        written += layer.get("allow-insecure-host", [])
    written += pip.get("trusted-host", "").split()
    # uv also takes a URL for a host.
    hosts = [host_or_url.split("://")[-1].split("/")[0] for host_or_url in written]
    return tuple(dict.fromkeys(hosts))


def _package_cutoffs(tables: Sequence[Toml]) -> tuple[tuple[str, str], ...]:
    cutoffs = {}
    for table in reversed(tables):
        limits = table.get("exclude-newer-package")
        # uv itself reports a setting of the wrong type.
        if isinstance(limits, dict):
            for name, limit in limits.items():
                cutoffs[canonicalize_name(name)] = str(limit)
    return tuple(cutoffs.items())


def _machine_uv_files() -> list[Path]:
    if named_file := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named_file)]
    if not reads_project_settings():
        return []
    user_file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    if not is_on(os.environ.get("UV_NO_SYSTEM_CONFIG")):
        xdg_folders = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
        for folder in (*xdg_folders, "/etc"):
            system_file = Path(folder, "uv/uv.toml")
            if os.path.isfile(system_file):
                return [user_file, system_file]
    return [user_file]


def _with_absolute_paths(table: Toml, folder: Path) -> dict[str, Any]:
    def convert(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [convert(key, element) for element in value]
        if isinstance(value, dict) and key in ("index", "pip"):
            return _with_absolute_paths(value, folder)
        if key in _LOCATION_KEYS and isinstance(value, str) and not urlsplit(value).scheme:
            return str(folder / os.path.expanduser(value))
        return value

    return {key: convert(key, value) for key, value in table.items()}


def _reachable(locations: Iterable[str], here: Path) -> tuple[str, ...]:
    """Return the locations as URLs, without the folders that are not there. pip skips those, but uv stops."""
    urls = []
    for location in dict.fromkeys(locations):
        path = local_path(location, here)
        if path is None:
            urls.append(location)
        elif path.exists():
            urls.append(path.as_uri())
    return tuple(urls)


def _indexes_in_variables(*variables: str) -> list[str]:
    urls = []
    for variable in variables:
        for entry in os.environ.get(variable, "").split():
            # An entry may be `name=url`.
            if "=" in entry.partition(":")[0]:
                name, _, url = entry.partition("=")
                urls.append(named_index({"name": name, "url": url}))
            else:
                urls.append(named_index({"url": entry}))
    return urls


def _uv_variables_as_table() -> dict[str, Any]:
    defaults = _indexes_in_variables("UV_DEFAULT_INDEX", "UV_INDEX_URL")
    return {
        "index-url": next(iter(defaults), None),
        "extra-index-url": _indexes_in_variables("UV_INDEX", "UV_EXTRA_INDEX_URL"),
        "find-links": [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link],
        "allow-insecure-host": os.environ.get("UV_INSECURE_HOST", "").split(),
        "index-strategy": os.environ.get("UV_INDEX_STRATEGY"),
    }


def _uv_tables(project: Toml, here: Path) -> list[Toml]:
    """Return the project's, the user's and the system's tables, each with its [pip] table first."""
    tables = list(machine_uv_tables(here).values())
    if reads_project_settings():
        tables.insert(0, project)
    layers = []
    for table in tables:
        layers += [table.get("pip", {}), table]
    return layers


def _text_on_disk(path: Path) -> str | None:
    if os.path.isfile(path) and os.access(path, os.R_OK):
        return read_text(path)
    return None


def _uv_table(path: Path, text_of: Callable[[Path], str | None]) -> Toml:
    try:
        table = tomllib.loads(text_of(path) or "")
    except (ValueError, UsageError):
        # uv reports a broken file of its own better than we could.
        return {}
    if path.name == "pyproject.toml":
        return dict(table.get("tool", {}).get("uv", {}))
    return table


def _uv_indexes(layer: Toml, *, default: bool) -> list[str]:
    """Return either the default indexes of a table or its further ones, in uv's newer and older spelling."""
    usable = [index for index in layer.get("index", []) if "url" in index and not index.get("explicit")]
    urls = [named_index(index) for index in usable if bool(index.get("default")) == default]
    if default:
        urls.append(layer.get("index-url", ""))
    else:
        urls += layer.get("extra-index-url", [])
    return [url for url in urls if url]
