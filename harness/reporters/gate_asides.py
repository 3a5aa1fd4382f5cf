"""The lines below a gate's verdict, with what else the team should know before it reads on."""

from collections.abc import Sequence

from harness.core.text import counted
from harness.formats.gate import (
    THE_FOLDER,
    UNRUN,
    WHOLE,
    WITHOUT_PYTHON,
    FindingRecord,
    GateReport,
    SideSummary,
    WayThrough,
    unaccepted,
)
from harness.formats.kinds import Kinds


def asides(report: GateReport, kinds: Kinds) -> list[str]:
    """Return the sentences that go below the verdict."""
    clauses = []
    if report.edited:
        clauses.append(
            f"it compares the code of {source_words(report.old)} with that of {source_words(report.new)}"
        )
    if report.way_through and report.verdict == "blocked":
        workarounds = " and ".join(report.way_through.workarounds)
        clauses.append(f"it {fate_of(report.way_through)} with {workarounds}")
    if report.fixed:
        clauses.append(f"it fixes {kinds.tally(report.fixed)}")
    clauses += _about_what_does_not_block(report, kinds)
    clauses += _about_both_sides(report, kinds)
    acceptable = [*report.introduced, *report.unknown]
    if accepted := [finding for finding in acceptable if finding.accepted is not None]:
        clauses.append(f"{counted(len(accepted), 'finding')} {_verb(accepted, 'is', 'are')} accepted")
    if report.changed:
        clauses.append(f"{kinds.tally(report.changed)} changed in form or cost")
    if unrun := _about_what_did_not_run(report, kinds):
        clauses.append(unrun)
    return [f"{clause[0].upper()}{clause[1:]}." for clause in clauses]


def source_words(side: SideSummary) -> str:
    return words_for_source(side.source, side.commit)


def words_for_source(source: str, commit: str | None) -> str:
    """Return the name of a side's source, such as `HEAD (1a2b3c4)` or `this folder`."""
    if source == THE_FOLDER:
        return "this folder"
    if commit is None:
        return f"the folder {source}"
    if commit.startswith(source):
        return source[:12]
    return f"{source} ({commit[:7]})"


def fate_of(way: WayThrough) -> str:
    """Return how the upgrade fares with its workarounds, as a verb."""
    if way.passes:
        return "passes"
    if way.verdict == "inconclusive":
        return "has no answer"
    return "still fails"


def _about_what_does_not_block(report: GateReport, kinds: Kinds) -> list[str]:
    clauses = []
    possible = [finding for finding in unaccepted(report.unrelated) if finding.possible]
    if possible_bugs := kinds.known_bugs(possible):
        clauses.append(f"{kinds.tally(possible_bugs)} may concern your code")
    if possible_breaks := kinds.of_the_team(possible):
        clauses.append(f"{kinds.tally(possible_breaks)} may be affected")
    unused = [finding for finding in report.unrelated if not finding.possible]
    if bugs := [finding for finding in unused if finding.after != "broken"]:
        if any(finding.after == UNRUN for finding in bugs):
            brings = "should bring"
        else:
            brings = "brings"
        clauses.append(f"it {brings} in {kinds.tally(bugs)} unrelated to your code")
    for harm in kinds.harms([finding for finding in unused if finding.after == "broken"]):
        clauses.append(f"it {harm} unrelated to your code")
    return clauses


def _about_both_sides(report: GateReport, kinds: Kinds) -> list[str]:
    clauses = []
    own = kinds.of_the_team(report.remaining)
    if failing := [finding for finding in own if finding.name != WHOLE]:
        clauses.append(f"{kinds.tally(failing)} {_verb(failing, 'fails', 'fail')} on both sides")
    if report.skipped:
        clauses.append(
            f"{kinds.tally(report.skipped)} {_verb(report.skipped, 'is', 'are')} skipped on both sides"
        )
    if len(failing) < len(own):
        clauses.append("the run of pytest itself fails on both sides")
    idle = [finding for finding in report.unchanged if finding.reason == WITHOUT_PYTHON]
    if idle and report.verdict == "allowed":
        clauses.append(f"{kinds.tally(idle)} did not start Python")
    return clauses


def _about_what_did_not_run(report: GateReport, kinds: Kinds) -> str | None:
    """Return what was not run, unless the verdict's own sentence says it."""
    if report.only_read:
        if report.verdict == "inconclusive":
            return "your code was only read, as --no-run asks"
        return None
    if not kinds.ran_own_code(report):
        if report.verdict == "blocked":
            return "none of your code was run"
        return None
    if report.verdict == "blocked" or report.unproved or not report.not_run:
        return None
    if report.untried:
        return f"none of your calls into {' or '.join(report.untried)} ran"
    places = sum(len(call.used_at) for call in report.not_run)
    return f"{counted(places, 'call')} into changed packages did not run"


def _verb(findings: Sequence[FindingRecord], singular: str, plural: str) -> str:
    if len(findings) == 1:
        return singular
    return plural
