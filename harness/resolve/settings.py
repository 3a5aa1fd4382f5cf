"""Where packages come from, by the user's uv settings or, where uv has none, by pip's."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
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

# pip's rule: the best release of any index. uv's own is the first index that has the name.
BEST_OF_ALL, FIRST_INDEX = "unsafe-best-match", "first-index"
# Of a project's uv settings, these are about the project itself, or about which uv may read it.
_NOT_SETTINGS = (
    "required-version workspace sources package managed default-groups dependency-groups dev-dependencies "
    "conflicts environments required-environments build-backend"
)
_ON_VERSIONS = (
    "override-dependencies constraint-dependencies exclude-dependencies exclude-newer exclude-newer-package"
)
_LOCATIONS = ("url", "index-url", "extra-index-url", "find-links", "cache-dir")
# A table of a file that another tool owns.
Toml = Mapping[str, Any]


@dataclass(frozen=True)
class IndexSettings:
    """`indexes` go before `default`, which is PyPI where unset. uv has to be told of those `from_pip`."""

    default: str | None = None
    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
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
    # What a team's dependency file added. A package with a source comes from that index and no other.
    # A source's name may be a glob.
    from_files: bool = False
    files_links: tuple[str, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()

    def source_of(self, name: str) -> str | None:
        globs = (url for glob, url in self.sources if is_glob(glob) and fnmatchcase(name, glob))
        return dict(self.sources).get(name) or next(globs, None)

    def local_places(self) -> list[str]:
        """Return the indexes and lists of links that are folders or files of this machine."""
        return [place for place in self._places() if local_path(place)]

    def remote_places(self) -> list[str]:
        """Return the indexes and lists of links that are on a server."""
        return [place for place in self._places() if not local_path(place)]

    def is_insecure(self, url: str) -> bool:
        """Return whether the user has turned off the check of this server's certificate."""
        parts = urlsplit(origin_of(url))
        names = ("*", parts.netloc, parts.netloc.rpartition(":")[0])
        return any(host.lower() in names for host in self.insecure_hosts)

    def _places(self) -> list[str]:
        sources = dict(self.sources).values()
        places = (self.default, *self.indexes, *self.find_links, *self.files_links, *sources)
        return [place for place in dict.fromkeys(places) if place]

    def only(self, index: str) -> Self:
        """With no other place to look in."""
        return replace(self, default=index, indexes=(), find_links=(), files_links=(), sources=())

    def joined(self, other: Self, taken: Collection[str] = ()) -> Self:
        """With the other's indexes too, and its sources for the packages that are `taken` from it or new."""
        own = {name: url for name, url in self.sources if name not in taken}
        more = [url for url in (*other.indexes, other.default) if url and url != self.default]
        return replace(
            self,
            indexes=tuple(dict.fromkeys([*self.indexes, *more])),
            strategy=self.strategy if self.indexes else other.strategy,
            from_files=self.from_files or other.from_files or not set(more) <= set(self.indexes),
            files_links=tuple(dict.fromkeys([*self.files_links, *other.files_links])),
            sources=tuple((dict(other.sources) | own).items()),
        )


def read_settings(root: Path) -> IndexSettings:
    """As uv would find them there."""
    found = project_settings(root.absolute(), _text_on_disk)
    return settings_with(found)


def settings_with(project: Toml | None, environment: Path | None = None) -> IndexSettings:
    """Return this machine's settings, below those of a project and of the environment that its pip is in."""
    environment = environment or project_environment(Path.cwd())
    pip = {key: option.value for key, option in pip_options(environment).items()}
    tables = _uv_files(project or {})
    layers = [_uv_variables(), *tables]
    insecure = [host for layer in layers for host in layer.get("allow-insecure-host", [])]
    insecure += pip.get("trusted-host", "").split()
    package_cutoffs = {
        canonicalize_name(name): str(limit)
        for table in reversed(tables)
        # uv itself reports a setting of the wrong type.
        if isinstance(table.get("exclude-newer-package"), dict)
        for name, limit in table["exclude-newer-package"].items()
    }
    common = IndexSettings(
        access=access_of(tables, pip, environment),
        # uv also takes a URL for a host.
        insecure_hosts=tuple(dict.fromkeys(host.split("://")[-1].split("/")[0] for host in insecure)),
        pip_index=pip.get("index-url"),
        package_cutoffs=tuple(package_cutoffs.items()),
        project=None if project is None else json.dumps(project, default=str),
    )
    defaults = [url for layer in layers for url in _uv_indexes(layer, default=True)]
    indexes = [url for layer in layers for url in _uv_indexes(layer, default=False)]
    find_links = [link for layer in layers for link in layer.get("find-links", [])]
    no_index = any(layer.get("no-index") for layer in layers)
    if defaults or indexes or find_links or no_index:
        return replace(
            common,
            default=next(iter(defaults), None),
            indexes=tuple(indexes),
            find_links=tuple(find_links),
            no_index=no_index,
            strategy=next(filter(None, (layer.get("index-strategy") for layer in layers)), FIRST_INDEX),
        )
    return replace(
        common,
        default=pip.get("index-url"),
        indexes=_reachable(pip.get("extra-index-url", "").split()),
        find_links=_reachable(pip.get("find-links", "").split()),
        no_index=is_on(pip.get("no-index")),
        from_pip=True,
        strategy=os.environ.get("UV_INDEX_STRATEGY", BEST_OF_ALL),
    )


def project_settings(start: Path, text_of: Callable[[Path], str | None]) -> dict[str, Any] | None:
    """Return the nearest uv.toml or [tool.uv], with its paths made absolute."""
    path = project_settings_file(start, text_of)
    if path is None:
        return None
    table = _uv_table(path, text_of)
    return _absolute({key: table[key] for key in table if key not in _NOT_SETTINGS.split()}, path.parent)


def project_settings_file(start: Path, text_of: Callable[[Path], str | None]) -> Path | None:
    """Return the file in or above this folder from which uv takes a project's settings."""
    paths = (folder / name for folder in (start, *start.parents) for name in ("uv.toml", "pyproject.toml"))
    return next((path for path in paths if _uv_table(path, text_of)), None)


def reads_project_settings() -> bool:
    """Return whether uv's variables let it look for a project's settings."""
    return not os.environ.get("UV_CONFIG_FILE") and not is_on(os.environ.get("UV_NO_CONFIG"))


def machine_uv_tables() -> dict[Path, Toml]:
    """Return uv's settings outside any project under their files, the one that counts most first."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(named)]
    elif not reads_project_settings():
        paths = []
    else:
        paths = [Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")]
        if not is_on(os.environ.get("UV_NO_SYSTEM_CONFIG")):
            folders = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep), "/etc"]
            system = [Path(folder, "uv/uv.toml") for folder in folders]
            paths += [path for path in system if os.path.isfile(path)][:1]
    return {path: _uv_table(path, _text_on_disk) for path in paths}


def without_versions(project: Toml) -> dict[str, Any]:
    """Without the settings that decide versions, which exact pins are the result of."""
    return {
        key: without_versions(value) if key == "pip" else value
        for key, value in project.items()
        if key not in _ON_VERSIONS.split()
    }


def is_glob(name: str) -> bool:
    return bool(re.search(r"[*?[]", name))


def named_index(index: Toml) -> str:
    """Its address, with the credentials that uv's variables give its name."""
    return with_credentials(index["url"], f"UV_INDEX_{variable_part(index.get('name', ''))}")


def variable_part(name: str) -> str:
    return re.sub(r"\W", "_", name).upper()


def origin_of(url: str) -> str:
    """Return the scheme, host and port of an address, with the port spelled out."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    if not re.search(r":\d+$", host):
        host += ":80" if parts.scheme == "http" else ":443"
    return f"{parts.scheme}://{host}"


def local_path(location: str) -> Path | None:
    parts = urlsplit(location)
    if parts.scheme == "file":
        return Path(os.fsdecode(unquote_to_bytes(parts.path)))
    return None if parts.scheme else Path(location).expanduser().absolute()


def _absolute(table: Toml, folder: Path) -> dict[str, Any]:
    def placed(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [placed(key, one) for one in value]
        if isinstance(value, dict) and key in ("index", "pip"):
            return _absolute(value, folder)
        is_path = key in _LOCATIONS and isinstance(value, str) and not urlsplit(value).scheme
        return str(folder / os.path.expanduser(value)) if is_path else value

    return {key: placed(key, value) for key, value in table.items()}


def _reachable(locations: Iterable[str]) -> tuple[str, ...]:
    """pip passes over a folder that is not there, where uv stops."""
    paths = {location: local_path(location) for location in locations}
    return tuple(path.as_uri() if path else url for url, path in paths.items() if not path or path.exists())


def _uv_variables() -> dict[str, Any]:
    def urls(*names: str) -> list[str]:
        entries = [entry for name in names for entry in os.environ.get(name, "").split()]
        # An entry may be `name=url`.
        named = [entry.split("=", 1) if "=" in entry.split(":")[0] else ["", entry] for entry in entries]
        return [named_index({"name": name, "url": url}) for name, url in named]

    return {
        "index-url": next(iter(urls("UV_DEFAULT_INDEX", "UV_INDEX_URL")), None),
        "extra-index-url": urls("UV_INDEX", "UV_EXTRA_INDEX_URL"),
        "find-links": [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link],
        "allow-insecure-host": os.environ.get("UV_INSECURE_HOST", "").split(),
        "index-strategy": os.environ.get("UV_INDEX_STRATEGY"),
    }


def _uv_files(project: Toml) -> list[Toml]:
    """The project's, the user's and the system's, each with its [pip] table before the rest."""
    tables = list(machine_uv_tables().values())
    if reads_project_settings():
        tables.insert(0, project)
    return [layer for table in tables for layer in (table.get("pip", {}), table)]


def _text_on_disk(path: Path) -> str | None:
    return read_text(path) if os.path.isfile(path) and os.access(path, os.R_OK) else None


def _uv_table(path: Path, text_of: Callable[[Path], str | None]) -> Toml:
    try:
        table = tomllib.loads(text_of(path) or "")
    except (ValueError, UsageError):
        # uv reports a broken file of its own better than we could.
        return {}
    return dict(table.get("tool", {}).get("uv", {})) if path.name == "pyproject.toml" else table


def _uv_indexes(layer: Toml, default: bool) -> list[str]:
    usable = [index for index in layer.get("index", []) if "url" in index and not index.get("explicit")]
    listed = [named_index(index) for index in usable if bool(index.get("default")) == default]
    older = [layer.get("index-url")] if default else layer.get("extra-index-url", [])
    return [url for url in (*listed, *older) if url]
