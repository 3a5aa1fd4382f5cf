"""Release lists and source archives, from the indexes that uv would use."""

import datetime
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pypi_simple
import requests
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage, ProjectPage

from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.resolve.client import session_for
from harness.resolve.cutoffs import limit_of
from harness.resolve.settings import FIRST_INDEX, IndexSettings, local_path, machine_settings_with
from harness.system.secrecy import redacted
from harness.system.threads import call_interruptibly

PYPI = pypi_simple.PYPI_SIMPLE_ENDPOINT
INDEX_THREADS = 8


class Index:
    """A reader of all the indexes and lists of links that these settings name."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings

    def releases(self, name: str, as_of: str | None) -> set[Version]:
        """Return the package's versions that were uploaded by this date and are not yanked."""
        with explaining_index_errors(f"list the releases of {name}"):
            files = [file for file in self.files(name) if not file.is_yanked]
        if cutoff := self.limit_of(name, as_of):
            if files and not any(file.upload_time for file in files):
                remedy = "Remove the date, or use an index that has them."
                raise SetupError(
                    f"the index gives no upload times for {name}, so it cannot serve a date. {remedy}"
                )
            limit = datetime.datetime.fromisoformat(cutoff)
            files = [file for file in files if file.upload_time and file.upload_time <= limit]
        return set(filter(None, map(version_of, files)))

    def limit_of(self, name: str, as_of: str | None) -> str | None:
        """Return the moment after which this package's uploads are passed over, if there is one."""
        return limit_of(name, self._settings, as_of)

    def source_archive(self, name: str, version: str, folder: Path) -> Path:
        """Return a release's source archive, which is downloaded into the folder unless it is local."""
        with explaining_index_errors(f"download the source of {name} {version}"):
            for file in self.files(name):
                if file.package_type == "sdist" and version_of(file) == Version(version):
                    if path := local_path(file.url, self._settings.here):
                        return path
                    path = folder / Path(file.filename).name
                    call_interruptibly(partial(self._download, file, path))
                    return path
        raise SetupError(f"the index has no source archive of {name} {version} to build")

    def files(self, name: str) -> list[DistributionPackage]:
        """Return the package's files in the indexes and lists of links in which uv would look for it."""
        return call_interruptibly(partial(self._files, name))

    def content(self, url: str) -> bytes:
        """Download a small file, such as a list of constraints."""

        def download() -> bytes:
            with session_for(self._settings) as session:
                response = session.get(url)
            response.raise_for_status()
            return response.content

        with explaining_index_errors(f"download {redacted(url)}"):
            return call_interruptibly(download)

    def release_files_by_place(self, name: str, version: str) -> list[list[DistributionPackage]]:
        """Return this release's files in each index or folder that has it.

        The list is empty if only the default index has the release.
        """
        settings = self._settings
        with explaining_index_errors(f"list the releases of {name}"):
            pages = [self._project_page(index, name) for index in settings.indexes]
            pages += [
                self._links(location, name) for location in (*settings.find_links, *settings.files_links)
            ]
            listings = [_files_of_release(page, name, version) for page in pages]
            if any(listings) and not settings.no_index:
                default_page = self._project_page(settings.default or PYPI, name)
                listings.append(_files_of_release(default_page, name, version))
        return [files for files in listings if files]

    def local_files(self, name: str) -> list[DistributionPackage]:
        """Return the package's files in every index and folder on this machine, whichever uv would ask."""
        files = []
        for place in self._settings.local_places():
            # A folder that is gone offers nothing, and uv says so if it is needed.
            with suppress(OSError):
                files += self._project_page(place, name)
        return files

    def _download(self, file: DistributionPackage, path: Path) -> None:
        with self._client(file.url) as client:
            client.download_package(file, path, verify=bool(file.digests))

    def _files(self, name: str) -> list[DistributionPackage]:
        settings = self._settings
        if source := settings.source_of(name):
            return self._project_page(source, name)
        files: list[DistributionPackage] = []
        if not settings.no_index:
            for index in (*settings.indexes, settings.default or PYPI):
                files += self._project_page(index, name)
                if files and settings.strategy == FIRST_INDEX:
                    break
        for location in (*settings.find_links, *settings.files_links):
            files += self._links(location, name)
        return files

    def _project_page(self, index: str, name: str) -> list[DistributionPackage]:
        if index.endswith(".html"):
            return self._links(index, name)
        if folder := local_path(index, self._settings.here):
            page = folder / name / "index.html"
            if page.exists():
                return self._links(str(page), name)
            # Without such a page, it is a plain folder of files.
            return self._links(str(folder), name)
        try:
            with self._client(index) as client:
                return client.get_project_page(name).packages
        except pypi_simple.NoSuchProjectError:
            return []
        except requests.HTTPError as failure:
            # PyTorch's index gives this answer for a package that it lacks.
            if failure.response.status_code == 403:
                return []
            raise

    def _links(self, location: str, name: str) -> list[DistributionPackage]:
        """Return the package's files on a page of links or in a folder."""
        return [file for file in self._unfiltered_links(location, name) if _belongs_to(file, name)]

    def _unfiltered_links(self, location: str, name: str) -> list[DistributionPackage]:
        path = local_path(location, self._settings.here)
        if path is None:
            with self._client(location) as client:
                response = client.s.get(location)
            response.raise_for_status()
            return ProjectPage.from_response(response, name).packages
        if path.is_file():
            return ProjectPage.from_html(name, path.read_bytes(), base_url=path.as_uri()).packages
        # A folder may hold thousands of files, and is read once for each package.
        first_word = name.partition("-")[0]
        files = [path / file for file in os.listdir(path) if file.lower().startswith(first_word)]
        links = [pypi_simple.Link(file.name, file.as_uri(), {}) for file in files]
        return [DistributionPackage.from_link(link, name) for link in links]

    def _client(self, url: str) -> pypi_simple.PyPISimple:
        return pypi_simple.PyPISimple(url, session=session_for(self._settings))


@contextmanager
def explaining_index_errors(purpose: str) -> Iterator[None]:
    """Turn a failure to reach or read an index into a SetupError that says what could not be done."""
    try:
        yield
    except (OSError, ValueError, pypi_simple.UnsupportedRepoVersionError) as failure:
        raise SetupError(f"cannot {purpose}: {shortened(redacted(str(failure)), 500)}") from None


def _belongs_to(file: DistributionPackage, name: str) -> bool:
    return canonicalize_name(file.project or "") == name


def _files_of_release(
    files: Iterable[DistributionPackage], name: str, version: str
) -> list[DistributionPackage]:
    """Return those of the files that are of this release, whatever local label such as +cpu they have."""
    matching = []
    for file in files:
        file_version = version_of(file)
        if _belongs_to(file, name) and file_version and file_version.public == Version(version).public:
            matching.append(file)
    return matching


def has_a_hash(file: DistributionPackage, hashes: Collection[str]) -> bool:
    return any(f"{algorithm}:{digest}" in hashes for algorithm, digest in file.digests.items())


def version_of(file: DistributionPackage) -> Version | None:
    """Return the file's version, or None if that is not valid."""
    try:
        return Version(file.version or "")
    except InvalidVersion:
        return None


def own_indexes(settings: IndexSettings) -> IndexSettings:
    """Return the settings without the indexes, links and hosts that this machine's own settings give."""
    machine = machine_settings_with({}, settings.here)
    own_links = [url for url in settings.find_links if url not in machine.find_links]
    return replace(
        settings,
        default=None if settings.default == machine.default else settings.default,
        indexes=tuple(url for url in settings.indexes if url not in (*machine.indexes, settings.default)),
        files_links=(*settings.files_links, *own_links),
        insecure_hosts=tuple(host for host in settings.insecure_hosts if host not in machine.insecure_hosts),
        no_index=settings.no_index and not machine.no_index,
        sources=tuple((name, url) for name, url in settings.sources if url != (machine.default or PYPI)),
    )
