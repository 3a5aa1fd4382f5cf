"""Tries the pinned packages that no file imports by name, such as drivers, plugins and servers."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.analysis.imports.statements import Import, SetVariable
from harness.analysis.variables import undisputed_variables
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import NO_ERROR, Finding, LibraryName
from harness.comparison.observation import Observation
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.setup_gaps import withheld_by_the_gate
from harness.core.errors import SetupError
from harness.core.location import Location
from harness.probes.imports.choosing_pins import Pin, main_modules, pins_to_try
from harness.probes.imports.running import ImportRuns
from harness.probes.interface import Probe
from harness.probes.shared_kinds import IMPORT


class Pins(Probe):
    """Imports them all in one process on the new side, and asks the old side only about those that fail."""

    kind = IMPORT
    follows_up = True

    def head_start(self, comparison: Comparison) -> None:
        # `compare` meets the same failure, and raises it.
        with contextlib.suppress(SetupError):
            _import_together(comparison, pins_to_try(comparison))

    def compare(self, comparison: Comparison) -> Evaluation:
        pins = [pin for pin in pins_to_try(comparison) if any(map(comparison.wants, pin.after))]
        runs = _import_together(comparison, pins)
        # Where one of the team's own imports fails with the same error, that finding already says it.
        broken = comparison.evidence.findings_in("introduced")
        reported = {finding.error for finding in broken if finding.kind is IMPORT}
        findings = []
        for pin in pins:
            results = {module: runs.worst(Import(module)).observation for module in pin.modules_to_try()}
            if all(result.state == "passed" or result.error in reported for result in results.values()):
                continue
            finding = _confirmed_finding(comparison, pin, results)
            if finding and comparison.wants(finding.name):
                findings.append(finding)
        return Evaluation(findings)


def _confirmed_finding(
    comparison: Comparison, pin: Pin, together: Mapping[str, Observation]
) -> Finding | None:
    """Return the finding, if the package imported before and a module of it fails by itself now.

    `together` is how its modules fared in the process that imported all pins.
    """
    old_side = comparison.prepared(comparison.old)
    new_side = comparison.prepared(comparison.new).again()
    worked = [
        module
        for module in main_modules(pin.name, pin.before)
        if _import_alone(comparison, old_side, module).state in ("passed", "error")
    ]
    if not worked:
        return None
    still_there = [module for module in worked if module in pin.after]
    # Beside a module that is still there, a new one is nothing that the team could have loaded.
    suspects = [module for module in still_there or together if together[module].state != "passed"]
    alone = {module: _import_alone(comparison, new_side, module) for module in suspects}
    failing = [module for module in suspects if alone[module].state != "passed"]
    others_import = len(failing) < len(together)
    # The parts of a namespace are like a package's submodules, which may each need something more.
    if not failing or (others_import and all("." in module for module in failing)):
        return None
    module = failing[0]
    failure = alone[module]
    old_module = worked[0]
    if still_there:
        old_module = module
    before = _import_alone(comparison, old_side, old_module)
    doubt = failure.doubt or pin.doubt or withheld_by_the_gate(failure.reason, has_network=False)
    if others_import and not doubt:
        doubt = f"other modules of {pin.name} import, so --accept this if nothing loads this one"
    finding = _finding(module, before, failure, doubt)
    return replace(finding, locations=_in_the_dependency_file(comparison, pin))


def _finding(module: str, before: Observation, after: Observation, doubt: str) -> Finding:
    explaining = after
    if before.state == "error":
        explaining = replace(before, reason=f"on the old side: {before.reason}")
    finding = Finding(
        kind=IMPORT,
        name=module,
        category="unknown",
        before=before.state,
        after=after.state,
        reason=explaining.reason,
        error=explaining.error or NO_ERROR,
        library_name=LibraryName(module, is_imported=True),
        log=explaining.log,
        old_log=before.log,
        bisection=[],
    )
    if doubt:
        return replace(finding, reason=f"{doubt} ({explaining.reason})")
    if explaining.state == "error":
        return finding
    return replace(finding, category="introduced", bisection=[f"--import={module}"])


def _in_the_dependency_file(comparison: Comparison, pin: Pin) -> list[Location]:
    required = comparison.new.required
    layout = comparison.workbench.layout(comparison.new)
    for entry in required.entries:
        if entry.path and entry.line and required.facts.family(entry.name).name == pin.name:
            return [Location(layout.from_here(entry.path), entry.line)]
    return []


def _import_together(comparison: Comparison, pins: Sequence[Pin]) -> ImportRuns:
    modules = dict.fromkeys(module for pin in pins for module in pin.modules_to_try())
    return _import(comparison, comparison.prepared(comparison.new), list(modules))


def _import_alone(comparison: Comparison, side: PreparedSide, module: str) -> Observation:
    return _import(comparison, side, [module]).worst(Import(module)).observation


def _import(comparison: Comparison, side: PreparedSide, modules: Sequence[str]) -> ImportRuns:
    """Import these modules in one process, with the team's variables, unless the side has done so."""

    def run() -> ImportRuns:
        graph = comparison.code_on(side).import_graph
        variables = undisputed_variables(graph, graph.files, side.session.facts.api)
        settings = [SetVariable(name, value) for name, value in sorted(variables.items())]
        if not modules:
            return ImportRuns(side, [])
        return ImportRuns(side, [(*settings, *map(Import, modules))])

    runs: ImportRuns = side.results.get(("pins", *modules), run)
    return runs
