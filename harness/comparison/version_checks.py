"""Asks each side how the version checks in the team's code come out there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.conditions import ALWAYS, Branches, Check, CheckKind
from harness.analysis.names.reading import LibraryUses
from harness.analysis.names.spelling import packages_in, spelled_import
from harness.analysis.variables import Switches, switches_by_file, undisputed_variables
from harness.comparison.api_questions import ask
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.core.facts import ApiFacts
from harness.system.threads import Once

SUBJECT = "version checks"


@dataclass(frozen=True)
class _CheckAnswers:
    """A side's answers to the checks, or the job that failed to get them.

    A check that raises, or that two programs answer differently, has no answer.
    """

    answers: Mapping[Check, bool] = field(default_factory=dict)
    failure: Finished | None = None


@dataclass
class VersionChecks:
    """The team's checks. Each side is asked once, and only if there is a check that decides anything."""

    graph: ImportGraph
    library_uses: LibraryUses
    facts: ApiFacts
    _answers_by_side: Once[_CheckAnswers] = field(default_factory=Once, init=False)

    def branches(self, side: PreparedSide, other: PreparedSide | None = None) -> Branches:
        """Return the branches that the side takes, when it is compared with the `other` one."""
        answers = self._answers_on(side).answers
        needs_both = any(check.kind == CheckKind.STATE for check in answers)
        other_answers = self._answers_on(other).answers if other and needs_both else {}
        return Branches(side.resolution.request.python.minor, answers, other_answers)

    def failure(self, side: PreparedSide) -> Finished | None:
        """Return the job that could not ask this side, if there was one."""
        return self._answers_on(side).failure

    def _answers_on(self, side: PreparedSide) -> _CheckAnswers:
        resolution = side.resolution
        key = (resolution.request.python, *resolution.requirements().values(), *side.variables.items())
        return self._answers_by_side.get(key, lambda: self._ask(side))

    def _ask(self, side: PreparedSide) -> _CheckAnswers:
        states: dict[Check, set[str]] = {}
        for switches, checks in self._checks_by_switches.items():
            files = {check.path for check in checks}
            variables = undisputed_variables(self.graph, files, self.facts) | dict(switches)
            expressions = [*self._imports_before(checks), *(check.expression for check in checks)]
            distinct = list(dict.fromkeys(expressions))
            answered = ask(side, SUBJECT, [("check", text) for text in distinct], variables, self.facts)
            if answered.answers is None:
                return _CheckAnswers(failure=answered.job)
            answers = dict(zip(distinct, answered.answers, strict=True))
            for check in checks:
                states.setdefault(check, set()).add(answers[check.expression].state)
        agreed = [check for check in states if states[check] in ({"passed"}, {"failed"})]
        return _CheckAnswers({check: "passed" in states[check] for check in agreed})

    def _imports_before(self, checks: Sequence[Check]) -> list[str]:
        """Return the files' own imports from the packages that are checked, which add submodules to them."""
        expressions = []
        for check in checks:
            imports = self.library_uses.imports.get(check.path, {})
            for package in sorted(packages_in(check.expression)):
                for imported, condition in imports.items():
                    if condition is ALWAYS and imported.package == package:
                        expressions.append(spelled_import(imported.module, imported.name))
        return expressions

    @cached_property
    def _checks_by_switches(self) -> dict[Switches, list[Check]]:
        """Return the checks that each process has to answer, by the switches that it sets."""
        if not self.library_uses.checks:
            return {}
        switches_of = switches_by_file(self.graph, self.facts)
        checks: dict[Switches, list[Check]] = {}
        for check in self.library_uses.checks:
            for switches in sorted(switches_of[check.path]):
                checks.setdefault(switches, []).append(check)
        return checks
