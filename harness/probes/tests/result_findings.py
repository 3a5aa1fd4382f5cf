"""Turns what the reruns of a test have shown into a finding. It runs nothing."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.error import Error
from harness.comparison.finding import Finding
from harness.comparison.values.differences import compare_runs
from harness.comparison.values.locations import location_of_site
from harness.comparison.values.outcome import ValueComparison
from harness.comparison.values.reason_lines import ReasonLine, curves_in, values_in
from harness.comparison.values.recording import Recording
from harness.comparison.values.root_cause import DifferenceExplainer
from harness.comparison.values.tolerance import Tolerance
from harness.comparison.values.wording import Wording
from harness.core.text import counted
from harness.formats.gate import Category, FindingRecord
from harness.formats.kinds import Kind
from harness.guest.watch.events import GIVEN, OWN_OBJECT_MARK, RETURNED_LABEL
from harness.probes.tests.result_differences import ResultDifference
from harness.probes.tests.result_reruns import Inquiry
from harness.system.secrecy import Secrets

MOST_REASON_LINES = 8
# The way back to the origin of a difference is slow, and is gone for this many tests of one function.
MOST_EXPLAINED_PER_FUNCTION = 10
NO_RERUN_ENDS = "its values differ, and it does not get to its end in the runs that would confirm that"
HIDDEN_INPUTS = "the test was edited, and may now give your code other inputs"
UNEXPLAINED_INPUTS = "it may only follow from the test's inputs"


def _count_results(findings: Sequence[FindingRecord]) -> str:
    return f"the values in {counted(len(findings), 'test')}"


RESULT = Kind(
    "result",
    "test",
    cost=65,
    rank=55,
    separators=("::", "["),
    reason_is_an_account=True,
    count=_count_results,
)


@dataclass
class ResultJudge:
    """Makes the findings of one comparison. `edits_code` says whether more than the tests was edited."""

    tolerance: Tolerance
    edit: SourceEdit
    edits_code: bool
    secrets: Secrets
    has_read_a_secret: Callable[[], bool]
    _times_explained: Counter[str] = field(default_factory=Counter)
    _first_explanations: dict[str, list[ReasonLine]] = field(default_factory=dict)

    def finding_of(self, inquiry: Inquiry) -> Finding | None:
        """Return the finding for a test, or None if its results agree or are not comparable."""
        if inquiry.has_no_answer:
            return _finding(inquiry, "unknown", [ReasonLine(NO_RERUN_ENDS)])
        edit = inquiry.pair.edit
        from_equal_inputs = [found for found in inquiry.confirmed if not found.in_the_inputs]
        if blocking := [found for found in from_equal_inputs if found.difference.blocks]:
            if edit.changes_inputs and (edit.may_have_hidden_inputs or _has_unread_inputs(inquiry)):
                return self._doubtful(inquiry, blocking[0], HIDDEN_INPUTS)
            return _finding(inquiry, "introduced", self._explain(inquiry, blocking))
        if from_equal_inputs:
            return self._doubtful(inquiry, from_equal_inputs[0], from_equal_inputs[0].difference.gap.doubt)
        if self.edits_code and not edit.changes_inputs:
            # The same test has made other inputs: with another library, or from something that was edited.
            for found in inquiry.confirmed:
                # A function that returns nothing may only have left such an input as it was.
                if (
                    found.in_the_inputs
                    and found.new.is_direct
                    and found.new.values.keys() == {RETURNED_LABEL}
                ):
                    inputs = self._plain_wording().describe(found.in_the_inputs)
                    return self._doubtful(inquiry, found, f"{UNEXPLAINED_INPUTS}, as {inputs}")
        return None

    def _doubtful(self, inquiry: Inquiry, found: ResultDifference, doubt: str) -> Finding:
        line = self._plain_line(found)
        return _finding(inquiry, "unknown", [line._replace(text=f"{line.text}; {doubt}")])

    def _explain(self, inquiry: Inquiry, blocking: Sequence[ResultDifference]) -> list[ReasonLine]:
        """Return the lines that lead from where the sides part to the first result that differs."""
        first = blocking[0]
        site = first.difference.site
        self._times_explained[site.key] += 1
        if self._times_explained[site.key] > MOST_EXPLAINED_PER_FUNCTION:
            return self._first_explanations[site.key]

        old = [run.inner_recording() for run in inquiry.old]
        new = [run.inner_recording() for run in inquiry.new]
        inner = compare_runs(old, new, self.tolerance, ran_to_the_end=False, edit=self.edit)
        # They stand, though a search may have seen them in fewer runs than they would need by themselves.
        results = [replace(found.difference, runs_needed=len(new)) for found in blocking]
        comparison: ValueComparison = replace(
            inner,
            differences=[*inner.differences, *results],
            sites=inner.sites | {result.site.key: result.site for result in results},
        )
        wording = Wording(old[0], new[0], self.secrets, self.has_read_a_secret)
        breaks = DifferenceExplainer(wording, comparison, location_of_site(site)).explain_breaks([])
        lines = [line for explained in breaks for line in explained.lines]
        # A `return` at which the sides part has already said what its function gave to the test.
        said = {wording.describe_as_a_consequence(result): wording.describe(result) for result in results}
        repeated = [whole for whole, change in said.items() if sum(change in line.text for line in lines) > 1]
        lines = [line for line in lines if not any(whole in line.text for whole in repeated)]
        self._first_explanations.setdefault(site.key, lines)
        return lines

    def _plain_line(self, found: ResultDifference) -> ReasonLine:
        wording = self._plain_wording()
        location = location_of_site(found.difference.site)
        return ReasonLine(
            wording.with_place_and_warnings(wording.describe(found.difference), location), location
        )

    def _plain_wording(self) -> Wording:
        return Wording(Recording(), Recording(), self.secrets, self.has_read_a_secret)


def _has_unread_inputs(inquiry: Inquiry) -> bool:
    """Return whether the test gives the team's code an object that the gate cannot read."""
    given = [exchange for exchange in inquiry.new[0].exchanges if exchange.site.role == GIVEN]
    return any(
        not leaves and not label.endswith(OWN_OBJECT_MARK)
        for exchange in given
        for label, leaves in exchange.values.items()
    )


def _finding(inquiry: Inquiry, category: Category, lines: Sequence[ReasonLine]) -> Finding:
    shown = lines[:MOST_REASON_LINES]
    locations = {line.location.whole_line(): line.location for line in reversed(shown) if line.location}
    return Finding(
        RESULT,
        inquiry.pair.new_name,
        category,
        before="passed",
        after="differs",
        reason="\n".join(line.text for line in shown),
        error=Error(lines[0].text, sort="differs"),
        locations=list(
            dict.fromkeys(locations[line.location.whole_line()] for line in shown if line.location)
        ),
        log=inquiry.log,
        old_log=inquiry.old_log,
        values=values_in(shown),
        curves=curves_in(shown),
    )
