"""The pinned packages that no file imports by name, such as drivers, plugins and servers."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from harness.analysis.imports.statements import Import, ImportUse, SetVariable
from harness.analysis.variables import undisputed
from harness.comparison.baseline import Baseline
from harness.comparison.missing import withheld_by_the_gate
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.core.errors import SetupError, shown
from harness.formats.gate import Category, Finding
from harness.probes.imports.probe import frameworks_in_use
from harness.probes.imports.running import ImportRuns
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.project.fields import needs
from harness.sides.side import Side
from harness.system.threads import Once

# What a careless build ships beside its package. Nothing loads these, and importing some would run them.
_STRAYS = re.compile(
    r"tests?|test_.*|.*_tests?|testing|conftest|docs?|examples?|samples?|benchmarks?|scripts|setup|build"
)


@dataclass(frozen=True)
class Pin:
    """A package to try, with its own modules on the old side and on the new one.

    With a `doubt`, the team may never load it, and a failure is only unknown.
    """

    name: str
    before: Sequence[str]
    after: Sequence[str]
    doubt: str = ""


@dataclass
class Pins(ComparingProbe):
    """All are imported in one process on the new side. The old side is asked only about those that fail."""

    baseline: Baseline
    # By a new side's label, what its first process gave.
    _first_runs: Once[ImportRuns] = field(default_factory=Once)
    _on_the_old_side: Once[Observation] = field(default_factory=Once)
    kind = "import"

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        # `compare` meets the same failure, and raises it.
        with contextlib.suppress(SetupError):
            self._first_run(new, self._pins(self.baseline.pair.new, old, new))

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        old, new = prepare(self.baseline.pair.old), prepare(candidate)
        pins = [
            pin
            for pin in self._pins(candidate, old, new)
            if only is None or any(module in only for module in pin.after)
        ]
        runs = self._first_run(new, pins) if only is None else self._run(new, _modules_to_try(pins))
        # Where one of the team's imports fails with the same error, that finding already says it.
        reported = {item.finding.reason for item in found.compared if item.category == "introduced"}
        for pin in pins:
            results = {module: runs.worst(Import(module)).seen for module in _modules_to_try([pin])}
            if all(seen.state == "passed" or seen.reason in reported for seen in results.values()):
                continue
            if failure := self._confirmed(pin, results, old, new):
                category, finding = failure
                finding = finding.model_copy(update={"used_at": self._places(pin, candidate)})
                bisection = [f"--import={finding.name}"] if category == "introduced" else []
                if only is None or finding.name in only:
                    found.compared.append(Compared(category, finding, bisection))

    def _confirmed(
        self, pin: Pin, first: Mapping[str, Observation], old: PreparedSide, new: PreparedSide
    ) -> tuple[Category, Finding] | None:
        """Return the finding, if the package imported before and a module of it fails by itself now."""
        tried = main_modules(pin.name, pin.before)
        worked = [module for module in tried if self._on_the_old(old, module).state in ("passed", "error")]
        still_there = [module for module in worked if module in pin.after]
        if not worked:
            return None
        # Beside a module that is still there, a new one is nothing that the team could have loaded.
        suspects = [module for module in still_there or first if first[module].state != "passed"]
        alone = {module: self._alone(new.again(), module) for module in suspects}
        failing = [module for module, seen in alone.items() if seen.state != "passed"]
        if not failing:
            return None
        module = failing[0]
        before = self._on_the_old(old, module if still_there else worked[0])
        seen = alone[module]
        doubt = seen.doubt or pin.doubt or withheld_by_the_gate(seen.reason, has_network=False)
        if len(failing) < len(first):
            # The parts of a namespace are like a package's submodules, which may each need something more.
            if all("." in name for name in failing):
                return None
            doubt = doubt or f"other modules of {pin.name} import, so --accept this if nothing loads this one"
        if before.state == "error":
            seen = replace(before, reason=f"on the old side: {before.reason}")
        finding = Finding(
            kind=self.kind,
            name=module,
            before=before.state,
            after=alone[module].state,
            reason=f"{doubt} ({seen.reason})" if doubt else seen.reason,
            log=seen.log,
        )
        return "unknown" if doubt or seen.state == "error" else "introduced", finding

    def _pins(self, candidate: Side, old: PreparedSide, new: PreparedSide) -> list[Pin]:
        """Return the packages to try on a new side."""
        baseline = self.baseline
        required = candidate.required
        before, after = baseline.pair.old.versions, candidate.versions
        moved = {name for name in before if after.get(name) != before[name]}
        upgraded = needs(baseline.session.settings.upgrade, baseline.session.facts)
        asked_for = required.roots | {need.name for need in upgraded}
        listed = sorted((asked_for | required.pins.keys()) & before.keys() & after.keys())
        modules_before, modules_after = self._own_modules(old), self._own_modules(new)
        requirements = old.requirements()
        needed_by_others = set().union(*requirements.values())
        python_moves = candidate.python != baseline.pair.old.python
        pins = []
        for name in listed:
            pin = Pin(name, modules_before.get(name, ()), modules_after.get(name, ()))
            if not main_modules(name, pin.before) or self._is_imported(pin):
                continue
            if name in moved and name in asked_for:
                pins.append(pin)
            elif name in moved:
                pins.append(
                    replace(pin, doubt=f"{name} is only in your lock, so --accept this if nothing loads it")
                )
            elif name not in needed_by_others and (python_moves or moved & _all_needs(name, requirements)):
                pins.append(
                    replace(pin, doubt=f"no file imports {name}, so --accept this if nothing loads it")
                )
        return pins

    def _is_imported(self, pin: Pin) -> bool:
        """Return whether the `import` probe judges it, as the team's code names one of its main modules."""
        return not self._imported.isdisjoint(main_modules(pin.name, pin.before))

    @cached_property
    def _imported(self) -> set[str]:
        """The dotted names that the team imports, and those of the packages above them."""
        programs = self.baseline.import_graph.programs
        imports = {step.imported for program in programs for step in program if isinstance(step, ImportUse)}
        names = set(frameworks_in_use(self.baseline))
        for parts in (str(imported).split(".") for imported in imports):
            names.update(".".join(parts[:length]) for length in range(1, len(parts) + 1))
        return names

    def _own_modules(self, side: PreparedSide) -> dict[str, Sequence[str]]:
        session = side.session
        assert session.kept
        installed = session.kept.interpreter(side.environment()).installed
        return {session.facts.family(name).name: package.own_modules for name, package in installed.items()}

    def _places(self, pin: Pin, candidate: Side) -> list[str]:
        family = candidate.required.facts.family
        entries = [entry for entry in candidate.required.entries if family(entry.name).name == pin.name]
        return [f"{shown(entry.path)}:{entry.line}" for entry in entries if entry.path and entry.line][:1]

    def _first_run(self, new: PreparedSide, pins: Sequence[Pin]) -> ImportRuns:
        return self._first_runs.get(new.label, lambda: self._run(new, _modules_to_try(pins)))

    def _on_the_old(self, old: PreparedSide, module: str) -> Observation:
        return self._on_the_old_side.get(module, lambda: self._alone(old, module))

    def _alone(self, side: PreparedSide, module: str) -> Observation:
        return self._run(side, [module]).worst(Import(module)).seen

    def _run(self, side: PreparedSide, modules: Sequence[str]) -> ImportRuns:
        graph = self.baseline.import_graph
        variables = undisputed(graph, graph.files, side.session.facts.api)
        settings = [SetVariable(name, value) for name, value in sorted(variables.items())]
        return ImportRuns(side, [(*settings, *map(Import, modules))] if modules else [])


def main_modules(package: str, modules: Sequence[str]) -> list[str]:
    """Return the modules by which a package is loaded: those that have its name, or else all real ones."""
    name = _letters(package)
    public = [module for module in modules if not module.rpartition(".")[2].startswith("_")]
    if same := [module for module in public if _letters(module) == name]:
        return same
    real = [module for module in public if not any(map(_STRAYS.fullmatch, module.split(".")))]
    return [module for module in real if _letters(module) in name] or real


def _modules_to_try(pins: Sequence[Pin]) -> list[str]:
    """Return the new releases' main modules, and those of the old releases that are still there."""
    modules: list[str] = []
    for pin in pins:
        modules += [module for module in main_modules(pin.name, pin.before) if module in pin.after]
        modules += main_modules(pin.name, pin.after)
    return list(dict.fromkeys(modules))


def _all_needs(package: str, requirements: Mapping[str, set[str]]) -> set[str]:
    found: set[str] = set()
    waiting = [package]
    while waiting:
        needed = requirements.get(waiting.pop(), set()) - found
        found |= needed
        waiting += needed
    return found


def _letters(name: str) -> str:
    return re.sub(r"[-_.]", "", name).lower()
