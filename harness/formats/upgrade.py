"""The stored formats: upgrade.json, and the steps from which an upgrade goes on."""

from typing import Literal

from pydantic import BaseModel, Field

from harness.core.errors import ExitCode
from harness.formats.gate import Cause, GateReport, SideSummary, WayThrough
from harness.formats.results import Move
from harness.formats.stored import StoredFile

UPGRADE_NAME = "upgrade.json"
UPGRADE_SUMMARY_NAME = "upgrade.md"
STEPS_NAME = "upgrade-steps.json"

Verdict = Literal["newest", "partial", "none", "inconclusive"]
EXIT_CODES = {
    "newest": ExitCode.OK,
    "partial": ExitCode.OK,
    "none": ExitCode.FAILED,
    "inconclusive": ExitCode.INCONCLUSIVE,
}


class HeldPackage(BaseModel, frozen=True, defer_build=True):
    """A package that stops short. Its `next` release has the `causes`, or a `requirement` rules it out.

    `later` are the other causes that its later releases have. `untried` releases were not reached.
    The `spot_checked` ones had no try: only what failed was run on them, and it failed as in one that had.
    Nothing was run on the `expected_to_fail`, for which a known bug's header speaks.
    `beyond_bound` is the newest release above the team's own bound with which the gate allows the rest.
    """

    package: str
    version: str
    next: str
    newest: str
    causes: list[Cause] = []
    requirement: str | None = None
    later: list[Cause] = []
    untried: list[str] = []
    spot_checked: list[str] = []
    expected_to_fail: list[str] = []
    beyond_bound: str | None = None


class SecondChoice(BaseModel, frozen=True, defer_build=True):
    """A set that the gate allows with workarounds. `moves` lead to it from the first choice."""

    moves: list[Move]
    way: WayThrough


class UpgradeReport(StoredFile, validate_by_name=True, serialize_by_alias=True):
    """The result of one `repro upgrade`, as upgrade.json stores it.

    `asked` are the packages that were to move. `covered` is what the gate said of the result.
    `evaluations` counts the sets that this run built and judged. `stopped` is why it ended early.
    `edited`, `unproved`, `unexercised` and `settle` are those of the gate on the result.
    `written` are the files that --write changed, and `apply` is the command that would change them.
    `again` repeats the search, or goes on with one that stopped.
    """

    verdict: Verdict = "inconclusive"
    sentence: str = ""
    started: str = ""
    old: SideSummary = Field(alias="from")
    new: SideSummary = Field(alias="to")
    asked: list[str] = []
    moves: list[Move] = []
    edited: list[str] = []
    held: list[HeldPackage] = []
    covered: str | None = None
    unproved: list[str] = []
    unexercised: list[str] = []
    settle: str | None = None
    second_choice: SecondChoice | None = None
    causes: list[Cause] = []
    evaluations: int = 0
    stopped: str | None = None
    not_tried: list[str] = []
    problems: list[str] = []
    notes: list[str] = []
    apply: str | None = None
    again: str | None = None
    written: list[str] = []


class Fault(BaseModel, frozen=True, defer_build=True):
    """One cause of one set, as a search sees it. Faults with the same `error` are taken to be the same.

    The `findings` of one `kind` are the quickest way to see it again. `suspects` are the likeliest first,
    and its error `mentions` some of them. It is `evident`ly one package's, and if that is its `owner` too,
    the release has it beside any other packages. A `doubt` is no failure, but a finding without an answer.
    """

    error: str
    kind: str
    findings: frozenset[str]
    cause: Cause
    suspects: list[str] = []
    mentions: frozenset[str] = frozenset()
    evident: str | None = None
    owner: str | None = None
    doubt: bool = False

    def hides(self, other: "Fault") -> bool:
        """Return whether the other's findings cannot be said to pass beside this one."""
        return not self.findings or not {*self.findings, *self.cause.findings}.isdisjoint(other.findings)


class SetAnswer(BaseModel, defer_build=True):
    """What is known of one set. `passed` are findings, by their kind. `gate` is its whole gate, if any."""

    faults: list[Fault] = []
    passed: dict[str, set[str]] = {}
    gate: GateReport | None = None


class SpotCheck(BaseModel, frozen=True, defer_build=True):
    """What came of running only the failed imports, names and calls on one release.

    `errors` are the first words of each that still fails. Releases with one `outcome` gave the same answers.
    """

    errors: frozenset[str]
    outcome: str


class UpgradeSteps(StoredFile):
    """What a search has judged so far, from which the same command goes on.

    The `answers` hold for as long as the `question` is the same: the options, the old side and both sources.
    """

    question: str
    finished: bool = False
    answers: dict[str, SetAnswer] = {}
    spot_checks: dict[str, SpotCheck] = {}
