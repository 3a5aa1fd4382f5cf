"""From a gate's findings to its verdict, and the one short sentence that says it. It runs nothing."""

from collections.abc import Mapping, Sequence

from harness.comparison.finding import accepting_pattern
from harness.formats.gate import (
    CAUSE_OF,
    SETTING,
    UNRUN,
    UNRUN_CALLS,
    FindingRecord,
    GateReport,
    Verdict,
    unaccepted,
)
from harness.formats.kinds import Kinds

ONLY_READ = "your code was only read"
NOTHING_RAN = "none of your code was run"


def concluded(report: GateReport, accepted: Mapping[str, str], kinds: Kinds) -> GateReport:
    """Return the report with its acceptances, its verdict and the sentence that says it."""
    report = _with_acceptances(report, accepted, kinds)
    verdict, why = verdict_of(report, kinds)
    return report.model_copy(update={"verdict": verdict, "sentence": f"{verdict.capitalize()}: {why}."})


def verdict_of(report: GateReport, kinds: Kinds) -> tuple[Verdict, str]:
    """Return the verdict on a report whose acceptances are in it, and the reason in a few words."""
    if blocking := unaccepted(report.introduced):
        causes = [cause for cause in report.causes if cause.accepted is None]
        culprit = "the edit" if causes and all(cause.edit for cause in causes) else "the upgrade"
        harm = f"{culprit} {' and '.join(kinds.harms(blocking))}"
        return "blocked", f"{harm} ({ONLY_READ})" if report.only_read else harm
    if doubt := _doubt(report, kinds):
        return "inconclusive", doubt
    compared = _compared(report, kinds)
    if not compared and not (report.uses and report.uses.checked):
        return "inconclusive", "nothing was compared, as no known bug applies and nothing of yours passed"
    if report.only_read:
        return "allowed", f"nothing blocks, but {ONLY_READ}"
    if not kinds.ran_own_code(report):
        return "allowed", f"nothing blocks, but {NOTHING_RAN}"
    return "allowed", f"nothing blocks among the {kinds.tally(compared)} compared"


def waits_only_for_a_run(report: GateReport, kinds: Kinds) -> bool:
    """Return whether the gate would allow the upgrade, if only a call into the changed packages had run."""
    verdict, _ = verdict_of(report.model_copy(update={"unproved": []}), kinds)
    return bool(report.unproved) and verdict == "allowed"


def _with_acceptances(report: GateReport, accepted: Mapping[str, str], kinds: Kinds) -> GateReport:
    used_patterns = {CAUSE_OF + finding.name for finding in report.introduced}
    changes: dict[str, object] = {}
    for category in ("introduced", "unrelated", "unknown"):
        findings = list(getattr(report, category))
        for index, finding in enumerate(findings):
            if pattern := accepting_pattern(kinds.of(finding), finding.name, accepted):
                findings[index] = finding.model_copy(update={"accepted": accepted[pattern]})
                used_patterns.add(pattern)
        changes[category] = findings
    if report.unproved and UNRUN_CALLS in accepted:
        changes |= {"unproved": [], "settle": None}
        used_patterns.add(UNRUN_CALLS)
    # A gate with a problem may just not have got to the finding.
    if not report.problems:
        unused = [pattern for pattern in accepted if pattern not in used_patterns]
        notes = [f"Accepted, but not found. You can stop accepting: {pattern}" for pattern in unused]
        changes["notes"] = [*report.notes, *notes]
    return report.model_copy(update=changes)


def _doubt(report: GateReport, kinds: Kinds) -> str | None:
    """Return why an upgrade that nothing blocks cannot be allowed, or None."""
    if report.problems:
        first_sentence = report.problems[0].split("\n")[0].split(". ")[0].rstrip(".:")
        return first_sentence[:1].lower() + first_sentence[1:]
    doubtful = unaccepted(report.unknown)
    if settings := [finding for finding in doubtful if finding.kind == SETTING]:
        return f"nothing blocks, but {_not_applied(settings)}"
    if doubtful:
        return f"nothing blocks, but there is no answer for {kinds.tally(doubtful)}"
    if report.unproved:
        return f"your code calls into {' and '.join(report.unproved)}, and none of those calls ran"
    return None


def _compared(report: GateReport, kinds: Kinds) -> list[FindingRecord]:
    """Return the findings that show something about the upgrade."""
    findings = [*report.introduced, *report.unrelated, *report.fixed, *report.unchanged, *report.changed]
    # Of the team's own, what fails on both sides does so for a reason of its own, and shows nothing.
    return [finding for finding in findings if finding.after != UNRUN] + kinds.known_bugs(report.remaining)


def _not_applied(settings: Sequence[FindingRecord]) -> str:
    """Return the words that name these settings, each with its file."""
    names = [" in ".join([finding.name, *finding.used_at]) for finding in settings]
    if len(names) == 1:
        return f"the setting {names[0]} is not applied"
    return f"these settings are not applied: {', '.join(names)}"
