"""What a gate looks for once its verdict stands: blame, replacements and workarounds.

Each step puts what it has found into the report, so the search can be stopped at any moment.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.formats.gate import FindingRecord, GateReport
from harness.gate.advice.advising import with_earlier_advice, with_tried_advice
from harness.gate.advice.between import ReleasesBetween
from harness.gate.candidates import Gate
from harness.gate.causes.edit_or_package import whole_causes, with_searches_that_work, without_searches
from harness.gate.causes.explaining import CauseFinder
from harness.gate.causes.grouping import FindingGroup
from harness.gate.verdict import concluded
from harness.gate.way_through import may_have_a_way, way_through
from harness.probes.known_bugs.probe import bugs_that_come_in, with_tried_workarounds
from harness.probes.registry import KINDS
from harness.reporters.gate_terminal import early_verdict
from harness.sides.movement import are_equal
from harness.sides.pair import Pair
from harness.workflows.budget import BudgetSpent, time_limit
from harness.workflows.gate.commands import bisect_command, gate_command, reduce_command
from harness.workflows.gate.draft import ReportDraft

# The search gets as long as the verdict took, but a verdict from kept results may take no time at all.
FEWEST_SECONDS = 30

_EDIT_OR_PACKAGE = "whether your edit or a package is to blame"
_REPLACEMENTS = "what to write instead"
_WORKAROUNDS = "which workarounds of the known bugs work"
_BLAME = "which package is to blame, and how to hold it back"
_WAY_THROUGH = "whether the upgrade passes with a workaround"


@dataclass
class AfterTheVerdict:
    """Looks further into the `evaluation` of a whole gate, which is in the draft already."""

    draft: ReportDraft
    gate: Gate
    pair: Pair
    evaluation: Evaluation
    # What is not known yet, in words, with the step that finds it out.
    _open_questions: dict[str, Callable[[], None]] = field(default_factory=dict)
    # The packages of which releases between the sides might have a hint.
    _unasked: list[str] = field(default_factory=list)

    def search(self, verdict_seconds: float) -> None:
        """Write and tell a verdict that blocks, and then search for about as long as that took."""
        self._open_questions = self._questions()
        self._record()
        seconds = max(FEWEST_SECONDS, verdict_seconds)
        if self._concluded().verdict == "blocked":
            self._tell_the_verdict(self.draft.write(), seconds)
        minutes = None if self.draft.options.explain else seconds / 60
        with contextlib.suppress(BudgetSpent), time_limit(minutes):
            for question, find_out in list(self._open_questions.items()):
                find_out()
                del self._open_questions[question]
                self._say_what_is_left_out()

    def _questions(self) -> dict[str, Callable[[], None]]:
        """Return the questions in the order of their steps, each of which builds on the ones before."""
        is_broken = bool(self.draft.broken)
        questions: dict[str, Callable[[], None]] = {}
        if is_broken and self._comparison.edit:
            questions[_EDIT_OR_PACKAGE] = self._tell_the_edit_from_the_packages
        questions[_REPLACEMENTS] = self._try_replacements
        if bugs_that_come_in(self.evaluation, self._comparison):
            questions[_WORKAROUNDS] = self._try_workarounds
        if is_broken:
            questions[_BLAME] = self._find_the_blame
            questions[_WAY_THROUGH] = self._find_a_way_through
        return questions

    @property
    def _comparison(self) -> Comparison:
        return self.gate.beside(self.pair.new)

    def _tell_the_verdict(self, report: GateReport, seconds: float) -> None:
        activity = self.gate.workbench.session.activity
        for line in early_verdict(report):
            activity.tell(line)
        limit = "" if self.draft.options.explain else f" for up to {seconds:.0f} s"
        activity.tell(f"The reports are written. Looking for blame and remedies{limit}; Ctrl-C skips that.")

    def _tell_the_edit_from_the_packages(self) -> None:
        self.evaluation = with_searches_that_work(self.evaluation, self.gate, self.pair.new)
        whole_causes(self.gate, self.pair.new, self.evaluation.findings_in("introduced"))
        self._record(answered=_EDIT_OR_PACKAGE)

    def _try_replacements(self) -> None:
        between = ReleasesBetween(self._comparison, self.pair, may_install=self.draft.options.explain)
        advised = with_tried_advice(self.evaluation.findings, self._comparison, between)
        self.evaluation = replace(self.evaluation, findings=advised)
        self._unasked = between.unasked
        self._record(answered=_REPLACEMENTS)

    def _try_workarounds(self) -> None:
        with self.gate.workbench.session.activity.step("trying the workarounds of the known bugs"):
            self.evaluation = with_tried_workarounds(self.evaluation, self._comparison)
        self._record()

    def _find_the_blame(self) -> None:
        causes = list(self.draft.report.causes)
        with self.gate.workbench.session.activity.step("looking for the package to blame"):
            for position, cause in enumerate(self._cause_finder().with_trials()):
                causes[position] = cause
                self.draft.update(causes=list(causes))

    def _find_a_way_through(self) -> None:
        so_far = self._concluded()
        if so_far.verdict != "blocked" or not may_have_a_way(so_far):
            return
        settings = self.draft.settings
        if way := way_through(self.gate, self.pair, so_far, settings):
            command = gate_command(way, self.draft.options.gate, settings, self.draft.options.settings)
            way = way.model_copy(update={"command": self.draft.unless_secret(command)})
            self.draft.update(way_through=way)

    def _record(self, answered: str | None = None) -> None:
        """Put the findings into the report, with the causes that need no further trial."""
        unanswered = self._open_questions.keys() - {answered}
        evaluation = self.evaluation
        if _REPLACEMENTS in unanswered:
            evaluation = replace(evaluation, findings=with_earlier_advice(evaluation.findings, earlier=[]))
        if _EDIT_OR_PACKAGE in unanswered:
            evaluation = without_searches(evaluation)
        self.draft.put(evaluation, self._as_record)
        if self.draft.broken:
            self.draft.say_how_to_gate_again()
            causes = self._cause_finder().at_sight(has_tried_the_edit=_EDIT_OR_PACKAGE not in unanswered)
            self.draft.update(causes=causes)
        self._say_what_is_left_out()

    def _say_what_is_left_out(self) -> None:
        """Name what is still open. Unless the upgrade is blocked, the search has only hints to try."""
        left_out = list(self.evaluation.left_out)
        if self._concluded().verdict == "blocked":
            left_out += self._open_questions
            left_out += [f"what the releases of {name} between the sides advise" for name in self._unasked]
        self.draft.update(
            left_out=left_out, explain=self.draft.command_with("--explain") if left_out else None
        )

    def _concluded(self) -> GateReport:
        return concluded(self.draft.report, self.draft.settings.accept, KINDS)

    def _cause_finder(self) -> CauseFinder:
        draft = self.draft
        return CauseFinder(self.gate, self.pair, draft.broken, draft.report.moves, self._commands_for)

    def _as_record(self, finding: Finding) -> FindingRecord:
        draft = self.draft
        command = bisect_command(
            finding, draft.options.bisect, draft.settings, draft.folder, self.pair.new.source.commit
        )
        bisect = None if are_equal(self.pair) else draft.unless_secret(command)
        return finding.as_record().model_copy(update={"bisect": bisect})

    def _commands_for(self, group: FindingGroup) -> list[str]:
        """Return the last steps of a cause: to reduce it, if it can be, and to gate again."""
        draft = self.draft
        steps = []
        # `repro new` takes the script from the folder, which a commit's source is not.
        reducible = [] if draft.report.new.commit else group.findings
        for finding in reducible:
            if command := reduce_command(finding, draft.options.new, draft.settings, draft.folder):
                steps.append(f"To shrink it to a bug report: {command}")
                break
        if draft.report.again:
            steps.append(draft.report.again)
        return steps
