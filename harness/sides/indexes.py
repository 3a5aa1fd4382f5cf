"""Where one side's packages come from: this machine's indexes, as its own files change them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.text import shortened
from harness.depfiles.listing import PUBLIC_INDEX, Listing
from harness.depfiles.reading import Declared
from harness.resolve.access import Access
from harness.resolve.cutoffs import cutoff_moment
from harness.resolve.index import PYPI, own_indexes
from harness.resolve.settings import BEST_OF_ALL, IndexSettings, local_path, named_index, settings_with
from harness.system.secrecy import note_index, redacted, without_user


def indexes_of(side: Declared, python: str | None = None) -> IndexSettings:
    """A file that names the public index means the usual one, which here may be a mirror.

    Without a `python`, an entry's source counts whatever its marker.
    """
    listing = side.listing
    # The date is the side's own business, and must not cut off what is added on top.
    project = {key: value for key, value in listing.uv.items() if key != "exclude-newer"}
    base = settings_with(project, listing.environment)
    machine = settings_with({}, listing.environment)
    known = [*map(named_index, listing.uv.get("index", [])), *filter(None, (base.default, *base.indexes))]
    known += [url for url in (listing.default_index, *listing.indexes) if url]

    def spelled(url: str) -> str:
        """As the settings have it, since a lock leaves the credentials out."""
        if _is_public(url):
            return machine.default or PYPI
        if path := local_path(url):
            return path.as_uri()
        return next((one for one in known if _same(one, url)), url) if url == without_user(url) else url

    default = spelled(listing.default_index or _of_the_lock(listing, base) or base.default or PUBLIC_INDEX)
    if _is_public(listing.default_index or "") and listing.kind == "requirements":
        default = base.default or PYPI
    own_default = not _same(default, base.default or PYPI)
    # pip's extra indexes are no business of a tool that was told its own.
    inherited = () if listing.strategy and base.from_pip else base.indexes
    extra = [url for url in dict.fromkeys(map(spelled, listing.indexes)) if not _same(url, default)]
    # uv asks the default last, and so would ask this machine's other indexes before the file's own.
    first = [default] * bool(own_default and listing.default_index and inherited and not base.from_pip)
    order = tuple(dict.fromkeys([*extra, *first, *inherited]))

    # A lock names the index of every package, also where the usual search finds it there.
    usual = [default] * (not extra)
    if listing.kind == "uv.lock":
        usual = [*order[:1], default, *base.find_links]
    sources = {glob: spelled(url) for glob, url in reversed(listing.patterns)}
    for entry in (one for one in listing.entries if python is None or python in one.pythons):
        if entry.index and (entry.role != "locked" or not _among(spelled(entry.index), usual)):
            sources[entry.name] = spelled(entry.index)

    for url in (default, *order, *listing.find_links, *sources.values()):
        note_index(url)
        if "://" in url and any(character.isspace() for character in url):
            raise UsageError(f"{redacted(url)!r} is not the address of an index", side.path)
    return replace(
        base,
        access=_uvs_access(base) if listing.by_uv else base.access,
        cutoff=cutoff_of(side),
        default=default if own_default else base.default,
        indexes=order,
        strategy=listing.strategy or (BEST_OF_ALL if extra else base.strategy),
        from_files=own_default or order != base.indexes,
        files_links=tuple(dict.fromkeys(listing.find_links)),
        no_index=base.no_index or listing.no_index,
        insecure_hosts=(*base.insecure_hosts, *listing.insecure_hosts),
        sources=tuple(sorted(sources.items())),
    )


def index_notes(settings: IndexSettings) -> list[str]:
    own = own_indexes(settings)
    urls = filter(None, [own.default, *own.indexes, *own.files_links])
    alone = {url: ", ".join(name for name, one in own.sources if one == url) for _, url in own.sources}
    return [
        *(f"Packages also come from: {redacted(url)}" for url in urls),
        *(f"From {redacted(url)} alone: {shortened(names, 200)}" for url, names in alone.items()),
    ]


def cutoff_of(side: Declared) -> str | None:
    """The team's `exclude-newer`, which is a time or an age."""
    return cutoff_moment(side.listing.uv.get("exclude-newer"))


def _of_the_lock(listing: Listing, base: IndexSettings) -> str | None:
    """The default index of a uv.lock that was made with one that no file names."""
    configured = [index["url"] for index in listing.uv.get("index", [])]
    used = Counter(entry.index for entry in listing.entries if entry.index and entry.role == "locked")
    known = [*configured, *base.indexes, *base.find_links]
    others = [
        url
        for url, _ in used.most_common()
        if not (_among(url, known) or local_path(url) or url.endswith(".html"))
    ]
    usual = any(_is_public(url) or _same(url, base.default or "") for url in others)
    return others[0] if others and listing.kind == "uv.lock" and not usual else None


def _uvs_access(settings: IndexSettings) -> Access:
    """Return how uv reaches its indexes. pip's proxy is needed only where pip's index stands in."""
    access = replace(settings.access, pip_keyring=None)
    if settings.from_pip and settings.default:
        return access
    return replace(access, proxies=access.uvs_proxies)


def _is_public(url: str) -> bool:
    return url == PUBLIC_INDEX or _same(url, PYPI) or "://pypi.python." in url


def _among(url: str, others: Iterable[str]) -> bool:
    return any(_same(url, other) for other in others)


def _same(one: str, other: str) -> bool:
    first, second = (local_path(url) or without_user(url).rstrip("/") for url in (one, other))
    return first == second
