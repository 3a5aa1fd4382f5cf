"""What a spot check asks: the imports, names and calls of the team's code at which some faults were found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.imports.statements import Import
from harness.analysis.names.conditions import ALWAYS, Branches
from harness.analysis.questions import Question, Questions
from harness.analysis.variables import switches_by_file, undisputed_variables
from harness.comparison.code import SideCode
from harness.core.facts import ApiFacts
from harness.formats.places import place_text
from harness.formats.upgrade import Fault
from harness.probes.api.findings import API
from harness.probes.shared_kinds import IMPORT


@dataclass(frozen=True)
class SpotQuestions:
    """The questions for guest/api/, the import statements under their findings' names, and the variables.

    The team's `checks` of versions are asked too, since a line may not run at all with another release.
    """

    questions: Sequence[Question]
    imports: Sequence[tuple[str, str]]
    checks: Sequence[str]
    variables: Mapping[str, str]


def spot_questions(
    code: SideCode, faults: Sequence[Fault], facts: ApiFacts, python: str
) -> SpotQuestions | None:
    """Return the questions that show these faults, or None if only running the team's code does."""
    places = {place for fault in faults if fault.kind == API.name for place in fault.cause.used_at}
    uses = [use for use in code.library_uses.uses if use.value.package and place_text(use.location) in places]
    import_names = {name for fault in faults if fault.kind == IMPORT.name for name in fault.findings}
    imports: dict[Import, set[Path]] = {}
    for import_use in code.import_graph.uses:
        name = str(import_use.imported)
        if name not in import_names or not import_use.location:
            continue
        path = code.file_of(import_use.location)
        # `import_module` takes names that no statement can spell.
        if path and all(map(str.isidentifier, name.split("."))):
            imports.setdefault(import_use.imported, set()).add(path)

    files = {use.unit.path for use in uses}.union(*imports.values())
    switches_of = switches_by_file(code.import_graph, facts)
    all_switches = {switches for path in files for switches in switches_of[path]}
    if len(all_switches) != 1:
        # One process cannot stand for programs in which the same names mean different things.
        return None

    # One import from a package can add names to it, so the files' others from it come first.
    packages = {use.value.package for use in uses} | {imported.package for imported in imports}
    libraries = {
        imported: ALWAYS
        for path in sorted(files)
        for imported in code.library_uses.imports.get(path, {})
        if imported.package in packages
    }
    variables = undisputed_variables(code.import_graph, files, facts) | dict(all_switches.pop())
    questions = Questions(libraries, [use.value for use in uses], facts, variables)
    return SpotQuestions(
        questions.for_branches(Branches(python)),
        [(str(imported), _statement(imported)) for imported in imports],
        list(dict.fromkeys(check.expression for check in code.library_uses.checks)),
        variables,
    )


def _statement(imported: Import) -> str:
    if imported.name:
        return f"from {imported.module} import {imported.name}"
    return f"import {imported.module}"
