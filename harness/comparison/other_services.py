"""Leaving out the code of a repository's other services, which have dependency files of their own."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.source.reading import Source, Unit
from harness.comparison.layout import Layout, is_project

_DEPENDENCY_FILES = ("requirements*.txt", "environment.y*ml", "Pipfile", "setup.py", "uv.lock", "poetry.lock")
_IMPORT = re.compile(r"(?m)^\s*(?:from|import) ([\w.]+)")


def without_other_services(
    source: Source, layout: Layout, projects: Collection[Path]
) -> tuple[Source, list[Path]]:
    """Return the source without the services that the gated one does not import, and their folders."""
    if layout.service is None:
        return source, []
    others = _other_services(source, layout, [layout.service, *projects])
    while True:
        units = [unit for unit in source.units if others.isdisjoint(unit.path.parents)]
        imported = _imported_services(source, units, others)
        if not imported:
            break
        others -= imported
    unread = [(path, cause) for path, cause in source.unread if others.isdisjoint(path.parents)]
    outermost = sorted(folder for folder in others if others.isdisjoint(folder.parents))
    return replace(source, units=units, unread=unread), outermost


def _other_services(source: Source, layout: Layout, gated: Sequence[Path]) -> set[Path]:
    """Return the subfolders with code and a dependency file that lie apart from the `gated` ones."""
    here = layout.here
    gated = [folder for folder in gated if folder != here]
    subfolders = {folder for unit in source.units for folder in unit.path.parents if here in folder.parents}
    services = set()
    for folder in subfolders:
        if any(folder.is_relative_to(own) or own.is_relative_to(folder) for own in gated):
            continue
        if is_project(folder, layout.tree) or any(any(folder.glob(name)) for name in _DEPENDENCY_FILES):
            services.add(folder)
    return services


def _imported_services(source: Source, units: Sequence[Unit], services: set[Path]) -> set[Path]:
    """Return those of the services whose modules these units seem to import."""
    names = set()
    for unit in units:
        for dotted in _IMPORT.findall(unit.text):
            names.update(dotted.split(".")[:2])
    for unit in units:
        names.difference_update(unit.path.with_suffix("").parts)
    imported = set()
    for unit in source.units:
        for folder in services.intersection(unit.path.parents):
            if names.intersection(unit.path.relative_to(folder.parent).with_suffix("").parts[:3]):
                imported.add(folder)
    return imported
