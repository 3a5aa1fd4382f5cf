"""The world in which the newest set is searched: real resolutions, and real gates beside one old side."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace

from harness.comparison.evaluation import Evaluation
from harness.core.text import digest, shortened
from harness.formats.gate import Cause, GateReport
from harness.formats.upgrade import Fault, SetAnswer, SpotCheck
from harness.gate.candidates import Gate, Wanted, try_candidate
from harness.gate.causes.accepting import with_causes_accepted
from harness.gate.causes.explaining import causes_of_the_edit
from harness.gate.causes.grouping import is_expected
from harness.gate.report import with_evaluation
from harness.gate.verdict import concluded, verdict_of, waits_only_for_a_run
from harness.search.newest.knowledge import exactly
from harness.search.newest.world import Choices, NoAnswer, Versions
from harness.sides.candidates import Candidates
from harness.sides.exactness import exact_application
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.system.threads import in_parallel
from harness.workflows.gate.sides import with_sides
from harness.workflows.upgrade.faults import BUILD, faults_of, unbuilt
from harness.workflows.upgrade.memory import Memory
from harness.workflows.upgrade.spot_checking import SpotChecker

MOST_AT_ONCE = 4
# What the set that is being tried is, for the log. Each thread tries a set of its own.
_SUBJECT = ContextVar("subject", default="another set")


class BrokenByTheEdit(Exception):
    """Raised when the team's edit is to blame, which no set of versions mends. `report` is the gate's."""

    def __init__(self, causes: Sequence[Cause], report: GateReport) -> None:
        self.causes = causes
        self.report = report


class SetJudge:
    """The `World` of the search, in which the gate judges each set of versions."""

    def __init__(self, gate: Gate, candidates: Candidates, memory: Memory, unstarted: GateReport) -> None:
        self.gate = gate
        self.candidates = candidates
        self.old = candidates.old
        self.asked = candidates.asked
        self.staying = candidates.staying
        self._session = gate.workbench.session
        self.old_works = candidates.same_python and not self._session.settings.to_env
        self.at_once = min(self._session.backend.capacity.jobs, MOST_AT_ONCE)
        # How many sets this run has tried, and those that have had a whole gate, in order.
        self.evaluations = 0
        self.gated: list[Versions] = []
        self._memory = memory
        self._unstarted = unstarted
        self._numbers = itertools.count(1)
        self._is_looking_ahead = False
        # Until a set has failed, nothing has to be known of what an edit does by itself.
        self._has_an_untried_edit = bool(gate.beside(candidates.pair.new).edit)
        self._last_side: Side | None = None
        # The set with all at their newest stays built, since spot checks come back to it.
        self._first_side: Side | None = None
        self._allowed_sides: dict[str, Side] = {}
        # The dependency files as the last whole gate had them. Making them for each quick try would be slow.
        self._source = candidates.pair.new.source

    def announce(self, subject: str) -> None:
        """Note what the next tries are, for the log."""
        _SUBJECT.set(subject)

    def releases(self, name: str) -> Mapping[str, float]:
        return self.candidates.releases(name)

    def resolve(self, choices: Choices, prefer: Versions) -> Versions | None:
        return self.candidates.resolve(choices, prefer)

    def expects(self, versions: Versions, fault: Fault) -> bool:
        """Return whether the fault is a known bug that the catalog expects of this set alone."""
        # A header goes by versions alone, so the set need not have been resolved.
        new = self.candidates.pair.new
        side = replace(new, resolution=replace(new.resolution, pins=dict(versions)))
        runner = self._session.runner
        cases = [case for case in self._session.cases if case.name == fault.cause.case and not fault.doubt]
        return any(
            is_expected(case, side, runner) and not is_expected(case, self.gate.old, runner) for case in cases
        )

    def judge(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        answer = self._answer(versions)
        slow_kinds = {probe.kind.name for probe in self.gate.probes if probe.kind.needs_a_whole_gate}
        if only is not None and slow_kinds.isdisjoint(fault.kind for fault in only):
            self._look_for_faults(versions, answer, only)
            return answer.faults
        # A set that is known to fail needs no whole gate, unless that is asked about one of its faults.
        if not answer.gate and (only is not None or not answer.faults):
            self.whole_gate(versions)
        if answer.gate and versions not in self.gated:
            self.gated.append(versions)
        if answer.faults and self._has_an_untried_edit:
            self._try_the_edit_on_the_old_versions()
        return answer.faults

    def look_ahead(
        self, sets: Sequence[Callable[[], Versions | None]], only: Sequence[Fault]
    ) -> list[Versions | None]:
        def make_and_judge(make: Callable[[], Versions | None]) -> Versions | None:
            versions = make()
            if versions and not any(self.expects(versions, fault) for fault in only):
                self.judge(versions, only)
            return versions

        self._discard_all_but([self._first_side, *self._allowed_sides.values()], keep_shared=True)
        self._is_looking_ahead = True
        try:
            return in_parallel(make_and_judge, sets, len(sets))
        finally:
            self._is_looking_ahead = False
            self._memory.save()

    def spot_check(
        self, name: str, releases: Sequence[str], beside: Versions, faults: Sequence[Fault]
    ) -> Mapping[str, SpotCheck]:
        # A release says how old its requirements may be, but seldom how new, so the old set suits most.
        if self.candidates.same_python and self._are_asked_of_the_package_itself(name, faults):
            beside = self.old
        host = self.candidates.side(beside, "releases")
        checker = SpotChecker(self.gate, self.candidates.pair, self._memory, host, faults, self.at_once)
        return checker.check(name, releases)

    def report(self, versions: Versions) -> GateReport | None:
        """Return the report of this set's whole gate, if it has had one."""
        answer = self._memory.answers.get(self._key(versions))
        return answer.gate if answer else None

    def pair_with(self, versions: Versions, name: str) -> Pair:
        """Return the old side and this set, with the dependency files as `--write` would leave them."""
        pair = replace(self.candidates.pair, new=self.candidates.side(versions, name))
        question = self._session.settings.question(pair.new.required.facts, "", None)
        patched = exact_application(pair, question, self._session.folder).patched
        return replace(pair, new=replace(pair.new, source=pair.new.source.with_dependency_files(patched)))

    def whole_gate(self, versions: Versions) -> GateReport | None:
        """Return the report of a whole gate on this set, or None if it cannot be built. Raises NoAnswer."""
        answer = self._answer(versions)
        number = self._next_number()
        pair = self.pair_with(versions, f"to-{number}")
        self._source = pair.new.source
        evaluation = self._try(number, pair.new, answer, None)
        if evaluation:
            evaluation = with_causes_accepted(evaluation, self.gate, pair.new)
            answer.faults = self._faults_in(evaluation, pair.new)
            answer.gate = self._report_on(pair, evaluation, answer.faults)
            if answer.faults and self._has_an_untried_edit:
                self._stop_if_the_edit_is_to_blame(pair.new, evaluation, answer.gate)
            if not answer.faults:
                self._allowed_sides[self._key(versions)] = pair.new
        self._finish(answer)
        return answer.gate

    def discard_steps(self, result: Versions | None) -> None:
        """Remove all environments but those of the old side and of the result."""
        side = self._allowed_sides.get(self._key(result)) if result else None
        self._discard_all_but([side], keep_shared=False)

    def _are_asked_of_the_package_itself(self, name: str, faults: Sequence[Fault]) -> bool:
        """Return false if a name is reached through another package, as Keras is through TensorFlow."""
        providers = self.gate.workbench.prepared(self.gate.old).providers()
        modules = {finding.partition(".")[0] for fault in faults for finding in fault.findings}
        return all(name in providers.get(module, ()) for module in modules)

    def _stop_if_the_edit_is_to_blame(self, side: Side, evaluation: Evaluation, report: GateReport) -> None:
        causes = causes_of_the_edit(self.gate, side, evaluation.findings_in("introduced"))
        if not causes:
            return
        explained = {name for cause in causes for name in cause.findings}
        others = [cause for cause in report.causes if not explained.issuperset(cause.findings)]
        report = report.model_copy(update={"causes": [*causes, *others]})
        raise BrokenByTheEdit(causes, concluded(report, self._session.settings.accept, self.gate.kinds))

    def _try_the_edit_on_the_old_versions(self) -> None:
        """Find out whether the search may fall back on the old versions. A port may need newer ones."""
        self._has_an_untried_edit = False
        versions = self.resolve(exactly(self.old), self.old) if self.old_works else None
        if versions is None:
            return
        answer = self._answer(versions)
        if not answer.gate:
            self.announce("your edit on your present versions")
            # The search meets the same lack of an answer, if it ever goes back that far.
            with contextlib.suppress(NoAnswer):
                self.whole_gate(versions)
        self.old_works = all(fault.doubt for fault in answer.faults)

    def _answer(self, versions: Versions) -> SetAnswer:
        return self._memory.answers.setdefault(self._key(versions), SetAnswer())

    def _key(self, versions: Versions) -> str:
        """Return the name of a set's answer. A wheel on this machine can be rebuilt under its version."""
        builds = self.candidates.pair.resolver.build_digests(self.candidates.side(versions, "key").resolution)
        return digest(dict(versions), builds)[:20]

    def _report_on(self, pair: Pair, evaluation: Evaluation, faults: Sequence[Fault]) -> GateReport:
        """Return the report of a whole gate. Raises NoAnswer if no other set would fare better."""
        kinds = self.gate.kinds
        settings = self._session.settings
        causes = [fault.cause for fault in faults if not fault.doubt]
        report = with_sides(self._unstarted, pair, settings).model_copy(
            update={"problems": [], "causes": causes}
        )
        report = concluded(with_evaluation(report, evaluation), settings.accept, kinds)
        if report.problems:
            raise NoAnswer("\n".join(report.problems), report)
        # The search goes on by reading alone, and its result then says that nothing ran.
        if not faults and report.verdict != "allowed" and not waits_only_for_a_run(report, kinds):
            _, why = verdict_of(report, kinds)
            raise NoAnswer(f"{why}.", report)
        return report

    def _look_for_faults(self, versions: Versions, answer: SetAnswer, faults: Sequence[Fault]) -> None:
        """Look for what is not yet known of these faults, the quickest kind first, until one is found."""
        by_cost = sorted({probe.kind for probe in self.gate.probes}, key=lambda kind: kind.cost)
        for kind in (BUILD, *(kind.name for kind in by_cost)):
            of_this_kind = [fault for fault in faults if fault.kind == kind]
            if answer.gate or any(fault.kind == BUILD for fault in answer.faults):
                return
            names = {name for fault in of_this_kind for name in fault.findings}
            names -= answer.passed.get(kind, set())
            names -= {name for fault in answer.faults for name in fault.cause.findings}
            was_never_built = not answer.passed and not answer.faults
            if names or (of_this_kind and kind == BUILD and was_never_built):
                self._look_for(versions, answer, Wanted(kind, names))
            if any(known.hides(fault) for known in answer.faults for fault in of_this_kind):
                return

    def _look_for(self, versions: Versions, answer: SetAnswer, wanted: Wanted) -> None:
        number = self._next_number()
        side = replace(self.candidates.side(versions, f"trial-{number}"), source=self._source)
        if evaluation := self._try(number, side, answer, wanted):
            if evaluation.problems:
                raise NoAnswer("\n".join(evaluation.problems))
            answer.faults += self._faults_in(evaluation, side)
            failing = {finding.name for finding in evaluation.findings_in("introduced", "unknown")}
            answer.passed.setdefault(wanted.kind, set()).update(set(wanted.names) - failing)
        self._finish(answer)

    def _faults_in(self, evaluation: Evaluation, side: Side) -> list[Fault]:
        broken = evaluation.findings_in("introduced")
        return faults_of(self.gate.beside(side), broken, evaluation.findings_in("unknown"))

    def _next_number(self) -> int:
        self.evaluations = number = next(self._numbers)
        return number

    def _try(self, number: int, side: Side, answer: SetAnswer, wanted: Wanted | None) -> Evaluation | None:
        """Return what the gate finds, or None with the fault in `answer` if the set cannot be built."""
        if not self._is_looking_ahead:
            same_set = (
                self._last_side if self._last_side and self._last_side.versions == side.versions else None
            )
            self._discard_all_but(
                [same_set, self._first_side, *self._allowed_sides.values()], keep_shared=True
            )
            self._last_side = side
            self._first_side = self._first_side or side
        extent = "only what failed" if wanted else "a whole gate"
        with self._session.activity.step(f"try {number}: {_SUBJECT.get()}; {extent}", always=True):
            # An old side that cannot be built is no fault of this set, and ends the search.
            self.gate.workbench.prepared(self.gate.old)
            attempt = try_candidate(self.gate, side, wanted, with_workarounds=wanted is None)
        if attempt.failure is None:
            return attempt.evaluation
        if not attempt.is_unbuilt:
            raise attempt.failure
        answer.faults = [unbuilt(side, attempt.failure)]
        return None

    def _finish(self, answer: SetAnswer) -> None:
        result = f"fails: {shortened(answer.faults[0].cause.reason, 160)}" if answer.faults else "passes"
        self._session.activity.tell(f"  {result}")
        if not self._is_looking_ahead:
            self._memory.save()

    def _discard_all_but(self, sides: Iterable[Side | None], *, keep_shared: bool) -> None:
        staying = []
        for side in filter(None, [self.gate.old, *sides]):
            staying += self.gate.workbench.identities(side)
        self._session.backend.discard_built(keep_shared=keep_shared, besides=staying)
