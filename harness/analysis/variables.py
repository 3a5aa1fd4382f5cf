"""The variables that a team's programs set, some of which change what a library's names mean."""

from collections.abc import Collection, Iterable
from pathlib import Path

from harness.analysis.imports.order import ImportGraph
from harness.analysis.imports.statements import SetVariable
from harness.core.facts import ApiFacts

# The names and values of the variables that the package facts list as switches, in sorted order.
Switches = tuple[tuple[str, str], ...]


def switches_by_file(graph: ImportGraph, facts: ApiFacts) -> dict[Path, set[Switches]]:
    """Return, for each file, the switches that each of the programs that run it sets."""

    def switches_among(variables: Iterable[SetVariable]) -> Switches:
        switches = [variable for variable in variables if variable.name in facts.switches]
        return tuple(sorted((switch.name, switch.value) for switch in switches))

    return {path: set(map(switches_among, programs)) for path, programs in graph.settings.items()}


def undisputed_variables(graph: ImportGraph, files: Collection[Path], facts: ApiFacts) -> dict[str, str]:
    """Return the variables, other than switches, to which these files' programs give just one value.

    One process can have them all.
    """
    values_by_name: dict[str, set[str]] = {}
    for settings in {settings for path in files for settings in graph.settings[path]}:
        for variable in settings:
            values_by_name.setdefault(variable.name, set()).add(variable.value)
    variables = {}
    for name, (value, *other_values) in values_by_name.items():
        can_be_set = name.isidentifier() and "\0" not in value
        if can_be_set and not other_values and name not in facts.switches:
            variables[name] = value
    return variables
