"""The packages that a date cannot hold for, since their index has no upload times."""

from collections.abc import Sequence
from dataclasses import replace

from harness.resolve.index import INDEX_THREADS, PYPI, Index, explained, version_of
from harness.resolve.settings import BEST_OF_ALL, IndexSettings, local_path, settings_with
from harness.system.threads import in_parallel


def undated_packages(settings: IndexSettings, names: Sequence[str]) -> list[str]:
    """Not those that such an index only copies from another, as PyTorch's does with NumPy."""
    machine, default = settings_with({}), settings.default or PYPI
    # pip's folders hold copies. A lone index without times serves no date at all.
    indexes = [
        url
        for url in settings.indexes
        if not (machine.from_pip and local_path(url) and url in machine.indexes)
    ]
    places = [settings.only(url) for url in (*indexes, default)]
    if settings.files_links:
        places.append(replace(settings.only(default), no_index=True, files_links=settings.files_links))

    def is_undated(name: str) -> bool:
        source = settings.source_of(name)
        if not source and len(places) == 1:
            return False
        dated, undated = set[str](), set[str]()
        for place in [settings.only(source)] if source else places:
            with explained(f"list the releases of {name}"):
                files = Index(place).files(name)
            has_times = any(file.upload_time for file in files)
            (dated if has_times else undated).update(one.public for one in map(version_of, files) if one)
            if files and settings.strategy != BEST_OF_ALL:
                break
        return bool(undated) and undated.isdisjoint(dated)

    return [
        name
        for name, found in zip(names, in_parallel(is_undated, names, INDEX_THREADS), strict=True)
        if found
    ]
