"""What was seen on the two sides, to the lists of the report and to the verdict. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from harness.gate.outcome import Finding, Kind, Outcome, Pile
from harness.text import counted
from harness.verdict import Outcome as CellOutcome

State = Literal["passed", "failed", "skipped", "gone", "error"]
NOUNS: Mapping[Kind, str] = {
    "case": "known bug",
    "test": "test",
    "import": "import",
    "model": "model",
    "check": "check",
}


# The name of pytest's run as a whole.
WHOLE = "pytest"
WITHOUT_PYTHON = "exited 0 without starting the side's Python"


@dataclass(frozen=True)
class Failure:
    """Its exception, the team's line that raised it, and its message without what varies."""

    kind: str
    place: str
    words: str


@dataclass(frozen=True)
class Observation:
    """`error` is not the code's doing. A failure that `hides` others, such as a module that cannot be
    collected, leaves nothing to compare with. `artifact` is what the other side is compared with.
    """

    state: State
    reason: str = ""
    log: str | None = None
    hides: bool = False
    artifact: Path | None = None
    failure: Failure | None = None
    # Why the same state on both sides would settle nothing, and what would.
    doubt: str = ""
    # The doubt is of the gate's own making, so it holds for a failure on one side too.
    withheld: bool = False
    # One that does not count is told only where it breaks.
    counts: bool = True
    address: str | None = None
    used_at: Sequence[str] = ()
    # For an import: the programs in which it fails.
    fails_in: frozenset[int] = frozenset()


GONE = Observation("gone", "it is gone")


def case_pile(before: CellOutcome, after: CellOutcome) -> Pile | None:
    """None where it applies to neither side."""
    if after == "skipped":
        return None if before == "skipped" else "no_longer_tested"
    if {before, after} & {"error", "flaky"} or before == after == "broken":
        return "unknown"
    if after == "clean":
        return "fixed" if before in ("reproduced", "broken") else "unchanged"
    return "remaining" if before == after else "introduced"


def own_pile(before: Observation, after: Observation) -> Pile | None:
    """For a test, import, model or check. None where there is nothing to tell."""
    if not (before.counts or after.counts) and (before.state == after.state or after.state != "failed"):
        return None
    if "error" in (before.state, after.state) or (before.state == "failed" and before.hides):
        return "unknown"
    if own_doubt(before, after):
        return "unknown"
    if before.state == "passed":
        return "unchanged" if after.state == "passed" else "introduced"
    if before.state == "failed":
        by_state: dict[State, Pile] = {"passed": "fixed", "failed": "remaining"}
        return by_state.get(after.state, "no_longer_tested")
    if after.state == "failed":
        return "introduced" if after.hides else "unknown"
    return "skipped" if before.state == after.state == "skipped" else None


def own_doubt(before: Observation, after: Observation) -> str:
    """Why it shows nothing about the upgrade, though it ran on both sides."""
    if before.state != after.state:
        return after.doubt if after.withheld and after.state != "passed" else ""
    if before.state == "passed":
        return after.doubt
    if before.state not in ("failed", "skipped"):
        return ""
    if before.failure != after.failure and not (before.doubt and after.doubt):
        return f"it has another error than the old side's {before.reason!r}, so mend that first"
    return before.doubt or after.doubt


def words_vary(one: Observation, other: Observation) -> bool:
    """Two failures that differ in their messages alone."""
    first, second = one.failure, other.failure
    return bool(
        first and second and first != second and (first.kind, first.place) == (second.kind, second.place)
    )


def rerun_doubt(first: Observation, before: Observation, after: Observation) -> str:
    """Why a new failure, run again on both sides, does not stand. `first` is the old side's first result."""
    if "error" in (before.state, after.state):
        return f"its rerun gave no result: {after.reason if after.state == 'error' else before.reason}"
    if before.state != first.state:
        return f"flaky: on the old side it {first.state}, and on its rerun it did not"
    return (
        ""
        if own_pile(before, after) == "introduced"
        else "flaky: it failed on the new side, and passed its rerun"
    )


def with_findings(outcome: Outcome, findings: Iterable[tuple[Pile, Finding]]) -> Outcome:
    piles: dict[str, list[Finding]] = {}
    for pile, finding in findings:
        (piles.get(pile) or piles.setdefault(pile, list(getattr(outcome, pile)))).append(finding)
    return outcome.model_copy(update=piles)


def acceptance(finding: Finding, accepted: Mapping[str, str]) -> str | None:
    """The pattern that names it: itself, a glob, or its file or package."""
    inside = {"test": ("::", "["), "import": (".",)}.get(finding.kind, ())
    for pattern in accepted:
        within = finding.name.startswith(tuple(pattern + mark for mark in inside))
        if pattern == finding.name or within or fnmatchcase(finding.name, pattern):
            return pattern
    return None


def concluded(outcome: Outcome, accepted: Mapping[str, str]) -> Outcome:
    """With its acceptances, its verdict and the sentence that says it."""
    used, piles = set(), {}
    for pile in ("introduced", "unrelated", "unknown"):
        named = [(finding, acceptance(finding, accepted)) for finding in getattr(outcome, pile)]
        piles[pile] = [one.model_copy(update={"accepted": accepted[by]}) if by else one for one, by in named]
        used |= {by for _, by in named}
    notes = [
        f"Accepted, but it does not occur, so the acceptance can go: {name}"
        for name in accepted
        if name not in used
    ]
    outcome = outcome.model_copy(
        update={**piles, "notes": [*outcome.notes, *(notes if not outcome.problems else [])]}
    )

    blocking, doubtful = _open(outcome.introduced), _open(outcome.unknown)
    # What fails on both sides for a reason of its own shows nothing about the upgrade.
    shown = [*outcome.introduced, *outcome.unrelated, *outcome.fixed, *outcome.unchanged]
    compared = [*shown, *(finding for finding in outcome.remaining if finding.kind == "case")]
    if blocking:
        verdict, sentence = "blocked", f"Blocked: the upgrade {_harm(blocking)}"
        if way := outcome.way_through:
            fate = (
                "passes"
                if way.passes
                else "has no answer"
                if way.verdict == "inconclusive"
                else "still fails"
            )
            sentence += f"; it {fate} with {' and '.join(way.workarounds)}"
    elif outcome.problems:
        verdict, sentence = "inconclusive", f"Inconclusive: {_first_sentence(outcome.problems[0])}"
    elif doubtful:
        verdict, sentence = (
            "inconclusive",
            f"Inconclusive: nothing blocks, but there is no answer for {_tally(doubtful)}",
        )
    elif not compared:
        verdict = "inconclusive"
        sentence = "Inconclusive: nothing was compared, as no known bug applies and nothing of yours passed"
    else:
        verdict, sentence = "allowed", f"Allowed: nothing blocks among the {_tally(compared)} compared"
    return outcome.model_copy(
        update={"verdict": verdict, "sentence": sentence + _asides(outcome, verdict) + "."}
    )


def _open(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.accepted is None]


def _harm(blocking: Sequence[Finding]) -> str:
    bugs = [finding.name for finding in blocking if finding.kind == "case"]
    own = [finding for finding in blocking if finding.kind != "case"]
    brings = (
        [f"brings in {counted(len(bugs), 'known bug')} ({', '.join(bugs[:3])}{', …' * (len(bugs) > 3)})"]
        if bugs
        else []
    )
    return " and ".join([*brings, *([f"breaks {_tally(own)}"] if own else [])])


def _asides(outcome: Outcome, verdict: str) -> str:
    accepted = sum(finding.accepted is not None for finding in (*outcome.introduced, *outcome.unknown))
    asides = [f"it fixes {_tally(outcome.fixed)}"] if outcome.fixed else []
    if unrelated := len(outcome.unrelated):
        asides.append(f"it brings in {counted(unrelated, 'known bug')} unrelated to your code")
    failing = [one for one in outcome.remaining if one.kind in ("test", "import") and one.name != WHOLE]
    for both, one, several in ((failing, "fails", "fail"), (outcome.skipped, "is skipped", "are skipped")):
        asides += [f"{_tally(both)} {several if both[1:] else one} on both sides"] if both else []
    if any((one.kind, one.name) == ("test", WHOLE) for one in outcome.remaining):
        asides.append("pytest itself fails on both sides")
    if idle := [one for one in outcome.unchanged if one.reason == WITHOUT_PYTHON and verdict == "allowed"]:
        asides.append(f"{_tally(idle)} did not start Python")
    if accepted:
        asides.append(f"{counted(accepted, 'finding')} {'is' if accepted == 1 else 'are'} accepted")
    ran = (*outcome.introduced, *outcome.fixed, *outcome.unchanged)
    if verdict == "allowed" and all(finding.kind in ("case", "import") for finding in ran):
        asides.append("no test, model or check of yours was among them")
    return "".join(f"; {aside}" for aside in asides)


def _tally(findings: Iterable[Finding]) -> str:
    seen = Counter(finding.kind for finding in findings)
    *others, last = [counted(seen[kind], noun) for kind, noun in NOUNS.items() if seen[kind]]
    return f"{', '.join(others)} and {last}" if others else last


def _first_sentence(problem: str) -> str:
    line = problem.split("\n")[0].split(". ")[0].rstrip(".:")
    return line[:1].lower() + line[1:]
