"""Where one side's packages come from: this machine's indexes, as its own files change them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.text import shortened
from harness.depfiles.listing import PUBLIC_INDEX, Listing
from harness.depfiles.reading import DeclaredSide
from harness.resolve.access import Access
from harness.resolve.cutoffs import cutoff_moment
from harness.resolve.index import PYPI, own_indexes
from harness.resolve.settings import (
    BEST_OF_ALL,
    IndexSettings,
    is_local,
    local_path,
    machine_settings_with,
    named_index,
)
from harness.system.secrecy import redacted, register_index_tokens, without_user


def indexes_of(side: DeclaredSide, python: str | None = None) -> IndexSettings:
    """Return the settings of this machine's indexes, as the side's files change them.

    A file that names the public index means the usual one, which here may be a mirror.
    Without a `python`, an entry's source counts whatever its marker.
    """
    listing = side.listing
    # The date is the side's own business, and must not cut off what is added on top.
    uv_settings = {key: value for key, value in listing.uv_settings.items() if key != "exclude-newer"}
    base = machine_settings_with(uv_settings, side.here, listing.environment)
    addresses = _IndexAddresses(listing, base)

    default = _default_index(listing, base, addresses)
    has_own_default = not addresses.are_same(default, base.default or PYPI)
    extra_indexes = [
        url for url in map(addresses.usable, listing.indexes) if not addresses.are_same(url, default)
    ]
    order = _order_of_indexes(listing, base, default, extra_indexes, addresses)

    # A lock names the index of every package, also where the usual search finds it there.
    searched_first = []
    if listing.kind == "uv.lock":
        searched_first = [*order[:1], default, *base.find_links]
    elif not extra_indexes:
        searched_first = [default]
    sources = _sources(listing, python, searched_first, addresses)

    for url in (default, *order, *listing.find_links, *sources.values()):
        register_index_tokens(url)
        if "://" in url and any(character.isspace() for character in url):
            raise UsageError(f"{redacted(url)!r} is not the address of an index", side.path)
    usual_strategy = BEST_OF_ALL if extra_indexes else base.strategy
    return replace(
        base,
        access=_uvs_access(base) if listing.by_uv else base.access,
        cutoff=cutoff_of(side),
        default=default if has_own_default else base.default,
        indexes=order,
        strategy=listing.strategy or usual_strategy,
        from_files=has_own_default or order != base.indexes,
        files_links=tuple(dict.fromkeys(listing.find_links)),
        no_index=base.no_index or listing.no_index,
        insecure_hosts=(*base.insecure_hosts, *listing.insecure_hosts),
        sources=tuple(sorted(sources.items())),
    )


class _IndexAddresses:
    """The addresses of the indexes as the settings have them. A lock leaves their credentials out."""

    def __init__(self, listing: Listing, base: IndexSettings) -> None:
        self._here = base.here
        self._usual_index = machine_settings_with({}, base.here, listing.environment).default or PYPI
        self._known = [named_index(table) for table in listing.uv_settings.get("index", [])]
        self._known += filter(None, (base.default, *base.indexes, listing.default_index, *listing.indexes))

    def usable(self, url: str) -> str:
        """Return the address at which this machine reaches the index that a file names."""
        if _is_public(url):
            return self._usual_index
        if path := local_path(url, self._here):
            return path.as_uri()
        if url == without_user(url):
            for known_url in self._known:
                if self.are_same(known_url, url):
                    return known_url
        return url

    def are_same(self, first: str, second: str) -> bool:
        """Return whether two addresses lead to the same index."""
        return self._comparable(first) == self._comparable(second)

    def is_among(self, url: str, indexes: Iterable[str]) -> bool:
        return any(self.are_same(url, index) for index in indexes)

    def _comparable(self, url: str) -> Path | str:
        return local_path(url, self._here) or _bare_address(url)


def _default_index(listing: Listing, base: IndexSettings, addresses: _IndexAddresses) -> str:
    if listing.kind == "requirements" and _is_public(listing.default_index or ""):
        return base.default or PYPI
    named = (
        listing.default_index
        or _default_index_of_lock(listing, base, addresses)
        or base.default
        or PUBLIC_INDEX
    )
    return addresses.usable(named)


def _order_of_indexes(
    listing: Listing,
    base: IndexSettings,
    default: str,
    extra_indexes: Iterable[str],
    addresses: _IndexAddresses,
) -> tuple[str, ...]:
    """Return the indexes that uv asks before the default: the file's own, and then this machine's."""
    order = list(extra_indexes)
    has_own_default = listing.default_index and not addresses.are_same(default, base.default or PYPI)
    # uv asks the default last, and so would ask this machine's other indexes before the file's own.
    if has_own_default and base.indexes and not base.from_pip:
        order.append(default)
    # pip's extra indexes are no business of a tool that was told its own.
    if not (listing.strategy and base.from_pip):
        order += base.indexes
    return tuple(dict.fromkeys(order))


def _sources(
    listing: Listing, python: str | None, searched_first: Sequence[str], addresses: _IndexAddresses
) -> dict[str, str]:
    """Map each package, or glob of packages, that has to come from one index to that index."""
    sources = {glob: addresses.usable(url) for glob, url in reversed(listing.index_patterns)}
    for entry in listing.entries:
        if not entry.index or (python is not None and python not in entry.pythons):
            continue
        index = addresses.usable(entry.index)
        if entry.role != "locked" or not addresses.is_among(index, searched_first):
            sources[entry.name] = index
    return sources


def index_notes(settings: IndexSettings) -> list[str]:
    """Return a note on each index that the side's own files bring in."""
    own = own_indexes(settings)
    urls = filter(None, [own.default, *own.indexes, *own.files_links])
    notes = [f"Packages also come from: {redacted(url)}" for url in urls]
    names_by_source: dict[str, list[str]] = {}
    for name, url in own.sources:
        names_by_source.setdefault(url, []).append(name)
    for url, names in names_by_source.items():
        notes.append(f"From {redacted(url)} alone: {shortened(', '.join(names), 200)}")
    return notes


def cutoff_of(side: DeclaredSide) -> str | None:
    """Return the moment of the team's `exclude-newer`, which it may have written as a time or as an age."""
    return cutoff_moment(side.listing.uv_settings.get("exclude-newer"))


def _default_index_of_lock(listing: Listing, base: IndexSettings, addresses: _IndexAddresses) -> str | None:
    """Return the default index with which a uv.lock was made, if that is one that no file names."""
    if listing.kind != "uv.lock":
        return None
    configured = [index["url"] for index in listing.uv_settings.get("index", [])]
    known = [*configured, *base.indexes, *base.find_links]
    uses = Counter(entry.index for entry in listing.entries if entry.index and entry.role == "locked")
    unknown = [
        url
        for url, _ in uses.most_common()
        if not (addresses.is_among(url, known) or is_local(url) or url.endswith(".html"))
    ]
    uses_the_usual_index = any(
        _is_public(url) or addresses.are_same(url, base.default or "") for url in unknown
    )
    if not unknown or uses_the_usual_index:
        return None
    return unknown[0]


def _uvs_access(settings: IndexSettings) -> Access:
    """Return how uv reaches its indexes. pip's proxy is needed only where pip's index stands in."""
    access = replace(settings.access, pip_keyring=None)
    if settings.from_pip and settings.default:
        return access
    return replace(access, proxies=access.uvs_proxies)


def _is_public(url: str) -> bool:
    return url == PUBLIC_INDEX or _bare_address(url) == _bare_address(PYPI) or "://pypi.python." in url


def _bare_address(url: str) -> str:
    return without_user(url).rstrip("/")
