"""The variables that a team's programs set, some of which change what a library's names mean."""

from collections.abc import Collection
from pathlib import Path

from harness.analysis.imports.order import ImportGraph
from harness.core.facts import ApiFacts

Switches = tuple[tuple[str, str], ...]


def switches_by_file(graph: ImportGraph, facts: ApiFacts) -> dict[Path, set[Switches]]:
    """Those of each program that runs the file."""
    return {
        path: {
            tuple(sorted((one.name, one.value) for one in some if one.name in facts.switches))
            for some in programs
        }
        for path, programs in graph.settings.items()
    }


def undisputed(graph: ImportGraph, files: Collection[Path], facts: ApiFacts) -> dict[str, str]:
    """The other variables, to which these files' programs give one value. One process can have them all."""
    values: dict[str, set[str]] = {}
    for settings in {some for path in files for some in graph.settings[path]}:
        for one in settings:
            values.setdefault(one.name, set()).add(one.value)
    valid = (name for name in values if name.isidentifier() and name not in facts.switches)
    return {
        name: min(values[name]) for name in valid if len(values[name]) == 1 and "\0" not in min(values[name])
    }
