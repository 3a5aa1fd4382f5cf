"""A gate's findings to its verdict, and the sentence that says it. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import get_args

from harness.core.text import counted
from harness.formats.gate import (
    SETTING,
    UNRUN,
    UNRUN_CALLS,
    WHOLE,
    WITHOUT_PYTHON,
    Category,
    Finding,
    GateReport,
    bugs_and_other_errors,
    gives_another_error,
    ran_own_code,
    tally,
)
from harness.probes.interface import Evaluation

ONLY_READ = "your code was only read, as --no-run asks"
NOTHING_RAN = "none of your code was run (no test, model or check, and no script)"


def with_evaluation(outcome: GateReport, found: Evaluation) -> GateReport:
    lists = {category: list(getattr(outcome, category)) for category in get_args(Category)}
    for one in found.compared:
        lists[one.category].append(one.finding)
    told = {
        "problems": list(dict.fromkeys([*outcome.problems, *found.problems])),
        "notes": list(dict.fromkeys([*outcome.notes, *found.notes])),
        "not_applicable": found.not_applicable,
        "not_met": found.not_met,
        "uses": found.uses,
        "not_run": found.not_run,
        "untried": found.untried,
        "unproved": found.unproved,
        "unexercised": found.unexercised,
        "suggested": found.suggested,
    }
    return outcome.model_copy(update={**lists, **told})


def acceptance(finding: Finding, accepted: Mapping[str, str]) -> str | None:
    """The pattern that names it: itself, a glob, or its file or package."""
    inside = {"test": ("::", "["), "import": (".",), "api": (".",), "call": (".", "("), "script": (" ",)}.get(
        finding.kind, ()
    )
    for pattern in accepted:
        within = finding.name.startswith(tuple(pattern + mark for mark in inside))
        if pattern == finding.name or within or fnmatchcase(finding.name, pattern):
            return pattern
    return None


def concluded(outcome: GateReport, accepted: Mapping[str, str]) -> GateReport:
    """With its acceptances, its verdict and the sentence that says it."""
    used, categories = set(), {}
    for category in ("introduced", "unrelated", "unknown"):
        named = [(finding, acceptance(finding, accepted)) for finding in getattr(outcome, category)]
        categories[category] = [
            one.model_copy(update={"accepted": accepted[by]}) if by else one for one, by in named
        ]
        used |= {by for _, by in named}
    if outcome.unproved and UNRUN_CALLS in accepted:
        outcome = outcome.model_copy(update={"unproved": [], "settle": None})
        used.add(UNRUN_CALLS)
    notes = [
        f"Accepted, but not found. You can stop accepting: {name}" for name in accepted if name not in used
    ]
    outcome = outcome.model_copy(
        update={**categories, "notes": [*outcome.notes, *(notes if not outcome.problems else [])]}
    )

    blocking, doubtful = unaccepted(outcome.introduced), unaccepted(outcome.unknown)
    # What fails on both sides for a reason of its own shows nothing about the upgrade.
    shown = [*outcome.introduced, *outcome.unrelated, *outcome.fixed, *outcome.unchanged, *outcome.changed]
    shown = [one for one in shown if one.after != UNRUN]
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
    elif settings := [finding for finding in doubtful if finding.kind == SETTING]:
        verdict = "inconclusive"
        sentence = f"Inconclusive: nothing blocks, but {not_applied(settings)}"
    elif doubtful:
        verdict, sentence = (
            "inconclusive",
            f"Inconclusive: nothing blocks, but there is no answer for {tally(doubtful)}",
        )
    elif outcome.unproved:
        verdict = "inconclusive"
        packages = " and ".join(outcome.unproved)
        sentence = f"Inconclusive: your code calls into {packages}, and none of those calls ran"
    elif not compared:
        verdict = "inconclusive"
        sentence = "Inconclusive: nothing was compared, as no known bug applies and nothing of yours passed"
    else:
        verdict, sentence = "allowed", f"Allowed: nothing blocks among the {tally(compared)} compared"
    return outcome.model_copy(
        update={"verdict": verdict, "sentence": sentence + _asides(outcome, verdict) + "."}
    )


def waits_only_for_a_run(outcome: GateReport) -> bool:
    """Return whether the gate would allow the upgrade, if only a call into the changed packages had run."""
    without = outcome.model_copy(update={"unproved": []})
    return bool(outcome.unproved) and concluded(without, {}).verdict == "allowed"


def not_applied(settings: Sequence[Finding]) -> str:
    """Return the words that name these settings, each with its file."""
    names = [" in ".join([finding.name, *finding.used_at]) for finding in settings]
    if len(names) == 1:
        return f"the setting {names[0]} is not applied"
    return f"these settings are not applied: {', '.join(names)}"


def unaccepted(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.accepted is None]


def _harm(blocking: Sequence[Finding]) -> str:
    bugs, others = bugs_and_other_errors([finding for finding in blocking if finding.kind == "case"])
    harms = [f"brings in {tally(bugs)} ({_names(bugs)})"] if bugs else []
    if own := [finding for finding in blocking if finding.kind != "case"]:
        harms.append(f"breaks {tally(own)}")
    if others:
        harms.append(f"{gives_another_error(others)} ({_names(others)})")
    return " and ".join(harms)


def _names(cases: Sequence[Finding]) -> str:
    return ", ".join(one.name for one in cases[:3]) + ", …" * (len(cases) > 3)


def _asides(outcome: GateReport, verdict: str) -> str:
    accepted = sum(finding.accepted is not None for finding in (*outcome.introduced, *outcome.unknown))
    asides = [f"it fixes {tally(outcome.fixed)}"] if outcome.fixed else []
    if possible := [one for one in unaccepted(outcome.unrelated) if one.possible]:
        asides.append(f"{tally(possible)} may concern your code")
    bugs, others = bugs_and_other_errors([one for one in outcome.unrelated if not one.possible])
    if bugs:
        brings = "should bring" if any(one.after == UNRUN for one in outcome.unrelated) else "brings"
        asides.append(f"it {brings} in {counted(len(bugs), 'known bug')} unrelated to your code")
    if others:
        asides.append(f"it {gives_another_error(others)} unrelated to your code")
    failing = [one for one in outcome.remaining if one.kind in ("test", "import") and one.name != WHOLE]
    for both, one, several in ((failing, "fails", "fail"), (outcome.skipped, "is skipped", "are skipped")):
        asides += [f"{tally(both)} {several if both[1:] else one} on both sides"] if both else []
    if any((one.kind, one.name) == ("test", WHOLE) for one in outcome.remaining):
        asides.append("pytest itself fails on both sides")
    if idle := [one for one in outcome.unchanged if one.reason == WITHOUT_PYTHON and verdict == "allowed"]:
        asides.append(f"{tally(idle)} did not start Python")
    if accepted:
        asides.append(f"{counted(accepted, 'finding')} {'is' if accepted == 1 else 'are'} accepted")
    if outcome.changed:
        asides.append(f"{tally(outcome.changed)} changed in form or cost")
    return "".join(f"; {aside}" for aside in [*asides, *_what_did_not_run(outcome, verdict)])


def _what_did_not_run(outcome: GateReport, verdict: str) -> list[str]:
    if outcome.only_read:
        return [ONLY_READ]
    if not ran_own_code(outcome):
        return [] if verdict == "inconclusive" else [NOTHING_RAN]
    if verdict == "blocked" or outcome.unproved or not outcome.not_run:
        return []
    if outcome.untried:
        return [f"none of your calls into {' or '.join(outcome.untried)} ran"]
    places = sum(len(one.used_at) for one in outcome.not_run)
    return [f"{counted(places, 'call')} into changed packages did not run"]


def _first_sentence(problem: str) -> str:
    line = problem.split("\n")[0].split(". ")[0].rstrip(".:")
    return line[:1].lower() + line[1:]
