"""Where packages come from, by the user's uv settings or, where uv has none, by pip's."""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import platformdirs

from harness.errors import UsageError
from harness.inputs.document import read_text


@dataclass(frozen=True)
class IndexSettings:
    """`indexes` go before `default`, which is PyPI where unset. uv has to be told of those `from_pip`."""

    default: str | None = None
    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    from_pip: bool = False
    first_index_wins: bool = True
    certificate: str | None = None
    insecure_hosts: tuple[str, ...] = ()
    pip_index: str | None = None
    # What a team's dependency files added.
    from_files: bool = False
    files_links: tuple[str, ...] = ()


def read_settings(root: Path) -> IndexSettings:
    pip = _pip_options()
    certificate = os.environ.get("SSL_CERT_FILE") or pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE")
    insecure = (*os.environ.get("UV_INSECURE_HOST", "").split(), *pip.get("trusted-host", "").split())
    layers = [_uv_variables(), *_uv_files(root)]
    defaults = [url for layer in layers for url in _uv_indexes(layer, default=True)]
    indexes = [url for layer in layers for url in _uv_indexes(layer, default=False)]
    find_links = [link for layer in layers for link in layer.get("find-links", [])]
    no_index = any(layer.get("no-index") for layer in layers)
    if defaults or indexes or find_links or no_index:
        strategy = next((layer["index-strategy"] for layer in layers if layer.get("index-strategy")), None)
        return IndexSettings(
            default=next(iter(defaults), None),
            indexes=tuple(indexes),
            find_links=tuple(find_links),
            no_index=no_index,
            first_index_wins=strategy in (None, "first-index"),
            certificate=certificate,
            insecure_hosts=insecure,
            pip_index=pip.get("index-url"),
        )
    return IndexSettings(
        default=pip.get("index-url"),
        indexes=_reachable(pip.get("extra-index-url", "").split()),
        find_links=_reachable(pip.get("find-links", "").split()),
        no_index=pip.get("no-index", "").lower() in ("1", "true", "yes", "on"),
        from_pip=True,
        first_index_wins=False,
        certificate=certificate,
        insecure_hosts=insecure,
        pip_index=pip.get("index-url"),
    )


def local_path(location: str) -> Path | None:
    parts = urlsplit(location)
    if parts.scheme == "file":
        return Path(os.fsdecode(unquote_to_bytes(parts.path)))
    return None if parts.scheme else Path(location).expanduser().absolute()


def _reachable(locations: Iterable[str]) -> tuple[str, ...]:
    """pip passes over a folder that is not there, where uv stops."""
    paths = {location: local_path(location) for location in locations}
    return tuple(path.as_uri() if path else url for url, path in paths.items() if not path or path.exists())


def _pip_options() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE")
    system = [
        Path(folder) for folder in platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)
    ]
    user = [Path.home() / ".pip", platformdirs.user_config_path("pip")]
    files = [folder / "pip.conf" for folder in (*system, Path("/etc"), *user, Path(sys.prefix))]
    parser = configparser.RawConfigParser(strict=False)
    for path in [] if named == os.devnull else [*files, *([Path(named)] if named else [])]:
        try:
            if os.access(path, os.R_OK):
                parser.read_string(read_text(path))
        except configparser.Error:
            # The parser's own message quotes the line, which may hold a password.
            raise UsageError(
                "is not a valid pip configuration. Check it with `pip config list`.", path
            ) from None
    options = [pair for part in ("global", "install") if part in parser for pair in parser.items(part)]
    options += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in options if value}


def _uv_variables() -> dict[str, Any]:
    def urls(*names: str) -> list[str]:
        entries = [entry for name in names for entry in os.environ.get(name, "").split()]
        # An entry may be `name=url`.
        return [entry.split("=", 1)[1] if "=" in entry.split(":")[0] else entry for entry in entries]

    return {
        "index-url": next(iter(urls("UV_DEFAULT_INDEX", "UV_INDEX_URL")), None),
        "extra-index-url": urls("UV_INDEX", "UV_EXTRA_INDEX_URL"),
        "find-links": [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link],
        "index-strategy": os.environ.get("UV_INDEX_STRATEGY"),
    }


def _uv_files(root: Path) -> list[dict[str, Any]]:
    """The project's, the user's and the system's, each with its [pip] table before the rest."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        tables = [_uv_table(Path(named))]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        tables = []
    else:
        nearby = (folder / name for folder in (root, *root.parents) for name in ("uv.toml", "pyproject.toml"))
        user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        wider = [folder / "uv/uv.toml" for folder in (user, Path("/etc/xdg"), Path("/etc"))]
        tables = [next(filter(None, map(_uv_table, nearby)), {}), *map(_uv_table, wider)]
    return [layer for table in tables for layer in (table.get("pip", {}), table)]


def _uv_table(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        # uv reports a broken file of its own better than we could.
        return {}
    return dict(table.get("tool", {}).get("uv", {})) if path.name == "pyproject.toml" else table


def _uv_indexes(layer: Mapping[str, Any], default: bool) -> list[str]:
    usable = [index for index in layer.get("index", []) if "url" in index and not index.get("explicit")]
    listed = [index["url"] for index in usable if bool(index.get("default")) == default]
    older = [layer.get("index-url")] if default else layer.get("extra-index-url", [])
    return [url for url in (*listed, *older) if url]
