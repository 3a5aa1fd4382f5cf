"""The packages that a date cannot hold for, since their index has no upload times."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from harness.resolve.index import INDEX_THREADS, PYPI, Index, explaining_index_errors, version_of
from harness.resolve.settings import BEST_OF_ALL, IndexSettings, is_local, machine_settings_with
from harness.system.threads import in_parallel


def undated_packages(settings: IndexSettings, names: Sequence[str]) -> list[str]:
    """Return those of the packages whose releases come from an index without upload times.

    A package that such an index only copies from another, as PyTorch's does with NumPy, is not among them.
    """
    is_undated = partial(_is_undated, settings, _each_place_alone(settings))
    answers = in_parallel(is_undated, names, INDEX_THREADS)
    return [name for name, undated in zip(names, answers, strict=True) if undated]


def _each_place_alone(settings: IndexSettings) -> list[IndexSettings]:
    """Return settings for each single index, and for the team's lists of links, in the order of search."""
    machine = machine_settings_with({}, settings.here)
    default = settings.default or PYPI
    places = []
    for url in settings.indexes:
        # pip's folders hold copies.
        is_a_folder_of_pip = machine.from_pip and is_local(url) and url in machine.indexes
        if not is_a_folder_of_pip:
            places.append(settings.with_only_index(url))
    places.append(settings.with_only_index(default))
    if settings.files_links:
        places.append(
            replace(settings.with_only_index(default), no_index=True, files_links=settings.files_links)
        )
    return places


def _is_undated(settings: IndexSettings, places: Sequence[IndexSettings], name: str) -> bool:
    if source := settings.source_of(name):
        places = [settings.with_only_index(source)]
    elif len(places) == 1:
        # A lone index without times serves no date at all.
        return False
    dated_versions: set[str] = set()
    undated_versions: set[str] = set()
    for place in places:
        with explaining_index_errors(f"list the releases of {name}"):
            files = Index(place).files(name)
        versions = {version.public for version in map(version_of, files) if version}
        if any(file.upload_time for file in files):
            dated_versions |= versions
        else:
            undated_versions |= versions
        if files and settings.strategy != BEST_OF_ALL:
            break
    return bool(undated_versions) and undated_versions.isdisjoint(dated_versions)
