"""Finding the very files that a side's lock or its hashes name, before the side is resolved."""

from dataclasses import replace

from packaging.version import Version

from harness.depfiles.listing import Entry, Listing
from harness.resolve.index import INDEX_THREADS, PYPI, Index, explaining_index_errors, own_indexes, version_of
from harness.resolve.package_files import best_file
from harness.resolve.settings import IndexSettings
from harness.system.threads import in_parallel


def with_files_located(listing: Listing, settings: IndexSettings, minor: str) -> Listing:
    """Return the listing with each entry pointed at the place that has its very file.

    An entry whose file the side's indexes do not offer is taken by its URL. Of several indexes, one that
    has a file with an entry's hash becomes its source.
    """
    locator = _FileLocator(listing, settings, minor)
    if not any(entry.files or entry.hashes for entry in listing.entries):
        return listing
    return replace(listing, entries=in_parallel(locator.locate, listing.entries, INDEX_THREADS))


class _FileLocator:
    """A search of a side's indexes for the files that its entries name."""

    def __init__(self, listing: Listing, settings: IndexSettings, minor: str) -> None:
        self._listing = listing
        self._settings = settings
        self._minor = minor
        self._all_indexes = Index(settings)
        self._usual_urls = (*own_indexes(settings).indexes, settings.default or PYPI)
        urls = (*self._usual_urls, *listing.other_indexes)
        self._index_by_url = {url: Index(settings.with_only_index(url)) for url in urls}
        # A lock that names no index of its own has no package that could be mistaken for a stranger's.
        may_be_mistaken = bool(listing.hashed or listing.indexes or listing.other_indexes)
        self._has_a_choice = len(self._index_by_url) > 1 and may_be_mistaken

    def locate(self, entry: Entry) -> Entry:
        """Return the entry with the index or the URL that its file has to come from, if it needs one."""
        if entry.index or self._minor not in entry.pythons:
            return entry
        if self._has_a_choice and entry.hashes and entry.pin:
            if self._settings.source_of(entry.name):
                return entry
            return self._with_index_by_hash(entry, Version(entry.pin))
        if self._listing.kind == "pylock":
            return self._with_url_unless_offered(entry)
        return entry

    def _with_index_by_hash(self, entry: Entry, version: Version) -> Entry:
        """Give the entry the first index that has its hash, unless the usual search cannot go wrong."""
        with_its_hash = []
        with_other_hashes = []
        for url, index in self._index_by_url.items():
            with explaining_index_errors(f"list the releases of {entry.name}"):
                files = [file for file in index.files(entry.name) if version_of(file) == version]
            hashes = {f"sha256:{file.digests['sha256']}" for file in files if "sha256" in file.digests}
            if hashes.intersection(entry.hashes):
                with_its_hash.append(url)
            elif hashes:
                with_other_hashes.append(url)
        if not with_its_hash:
            return replace(entry, index=None)
        if with_its_hash[0] in self._usual_urls and not with_other_hashes:
            return entry
        return replace(entry, index=with_its_hash[0])

    def _with_url_unless_offered(self, entry: Entry) -> Entry:
        file = best_file(entry.files, self._minor)
        if file is None:
            return entry
        with explaining_index_errors(f"list the releases of {entry.name}"):
            namesakes = [
                offered for offered in self._all_indexes.files(entry.name) if offered.filename == file.name
            ]
        for offered in namesakes:
            has_another_hash = file.sha256 and offered.digests.get("sha256") not in (None, file.sha256)
            # At the same URL it is the same file, and another hash is the lock's fault.
            if offered.url == file.url or not has_another_hash:
                return entry
        url = file.url
        if file.sha256:
            url += f"#sha256={file.sha256}"
        return replace(entry, specifier="", url=url)
