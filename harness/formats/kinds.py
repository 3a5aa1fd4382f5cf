"""What a probe declares about its kind of finding, so that nothing else has to know the kinds by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.core.text import counted
from harness.formats.gate import SETTING, FindingRecord, GateReport


@dataclass(frozen=True)
class Kind:
    """A kind of finding, such as a test. The first four fields are all that a new probe has to give."""

    # What `kind` holds in gate.json.
    name: str
    # What the user calls one of them.
    noun: str
    # How slow it is to look for one again, beside the other kinds. A search tries the lowest first.
    cost: int
    # The finding with the lowest rank explains a cause. Reports list the kinds in this order.
    rank: int

    # Whether the team's own code has to run for such a finding.
    runs_code: bool = True
    # Whether it is about a bug of the catalog, which the upgrade brings in, and not about what it breaks.
    is_known_bug: bool = False
    # Whether it depends on all that the other probes ran, so that a search cannot look for it alone.
    needs_a_whole_gate: bool = False
    # What follows a name in the names of its parts. Accepting `a.py` also accepts `a.py::test_b`.
    separators: tuple[str, ...] = ()
    # Whether its reason is a whole account, with the places in it, which a report shows as it is.
    reason_is_an_account: bool = False
    # Whether all of its locations fail alike. Otherwise only the first is where it failed.
    fails_at_each_location: bool = False

    # Whether several that fail in the same words are shown as one.
    merges_in_reports: bool = True
    # How a report lists those that are the same on both sides.
    unchanged_as: Literal["count", "names", "reasons"] = "count"
    # Words for its states where the usual ones do not fit, each in the past and in the present.
    state_words: Mapping[str, tuple[str, str]] = field(default_factory=dict, compare=False)
    # What a report says of one that the new side no longer has.
    gone_words: str | None = None
    # Says how many there are, where that is not their number and the noun.
    count: Callable[[Sequence[FindingRecord]], str] | None = None


# A setting of the team's installer that the gate does not apply. It is found before any probe runs.
SETTING_KIND = Kind(SETTING, "setting", cost=0, rank=100, runs_code=False)


class Kinds:
    """The kinds of findings that a gate's probes declare, by their names."""

    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._by_name = {kind.name: kind for kind in (*kinds, SETTING_KIND)}

    def of(self, finding: FindingRecord) -> Kind:
        return self._by_name[finding.kind]

    def grouped(self, findings: Iterable[FindingRecord]) -> dict[Kind, list[FindingRecord]]:
        """Return the findings by their kinds, in the order in which reports list them."""
        groups: dict[Kind, list[FindingRecord]] = {}
        for finding in sorted(findings, key=lambda finding: self.of(finding).rank):
            groups.setdefault(self.of(finding), []).append(finding)
        return groups

    def tally(self, findings: Iterable[FindingRecord]) -> str:
        """Return how many there are of each kind, such as `1 import and 2 tests`."""
        counts = []
        for kind, group in self.grouped(findings).items():
            counts.append(kind.count(group) if kind.count else counted(len(group), kind.noun))
        *others, last = counts
        return f"{', '.join(others)} and {last}" if others else last

    def known_bugs(self, findings: Iterable[FindingRecord]) -> list[FindingRecord]:
        return [finding for finding in findings if self.of(finding).is_known_bug]

    def of_the_team(self, findings: Iterable[FindingRecord]) -> list[FindingRecord]:
        """Return the findings that are about the team's own things, and not about known bugs."""
        return [finding for finding in findings if not self.of(finding).is_known_bug]

    def ran_own_code(self, report: GateReport) -> bool:
        return any(self.of(finding).runs_code for finding in report.all_findings())

    def harms(self, findings: Sequence[FindingRecord]) -> list[str]:
        """Return what the upgrade does by these findings, such as `breaks 2 tests`."""
        harms = []
        cases = self.known_bugs(findings)
        # A script that fails with another error does not show its own bug.
        other_errors = [case for case in cases if case.after == "broken"]
        bugs = [case for case in cases if case.after != "broken"]
        if bugs:
            harms.append(f"brings in {self.tally(bugs)}")
        if own := self.of_the_team(findings):
            harms.append(f"breaks {self.tally(own)}")
        if other_errors:
            scripts = "script" if len(other_errors) == 1 else "scripts"
            harms.append(f"gives another error in the {scripts} of {self.tally(other_errors)}")
        return harms
