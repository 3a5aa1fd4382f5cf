"""The output of `repro diagnose`, for one log or several, as text or as JSON."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console

from harness.core.model import Case
from harness.core.text import counted, shortened, storable
from harness.reporters.description import Row, affected_words, aligned, brief_rows
from harness.reporters.grid import STYLES
from harness.reporters.terminal import say
from harness.workflows.diagnose.exposure import DeclaredVersions, exposure_to
from harness.workflows.diagnose.workflow import Diagnosis

NO_MATCH_HINTS = (
    "Some signatures need the traceback's frames, so give all of it (in a pipe, with 2>&1).",
    "A wrong result or a crash leaves none in a log; `repro gate` runs the cases on your versions.",
)
POSSIBLE_HINT = "The error fits, but other bugs raise it too. Give the whole traceback to be sure."
NO_PACKAGE_HINT = "`repro gate` runs your code before and after an upgrade, and names the package to blame."


def diagnosis_json(
    diagnosis: Diagnosis, cases: Mapping[str, Case], versions: DeclaredVersions | None
) -> dict[str, Any]:
    """Return the answer for one log, as `--json` prints it."""
    matches = []
    for name, line in diagnosis.lines.items():
        case = cases[name]
        lock = None
        if versions:
            answer, reason = exposure_to(case, versions)
            lock = {"answer": answer, "reason": reason}
        match = {
            "case": name,
            "title": case.title,
            "source": case.source,
            "simulated": bool(case.simulated),
            "line": line,
            "possible": name in diagnosis.lookup.possible,
            "affected": affected_words(case),
            "workarounds": {variant.name: variant.summary for variant in case.variants[1:]},
            "lock": lock,
        }
        matches.append(match)
    return {"matches": matches, "not_searched": diagnosis.lookup.not_searched, "unknown": diagnosis.unknown}


def diagnoses_json(
    diagnoses: Sequence[Diagnosis], cases: Mapping[str, Case], versions: DeclaredVersions | None
) -> dict[str, Any]:
    """Return each log's answer. `matches` has those of all, so a script need not know how many there were."""
    logs: list[dict[str, Any]] = []
    for diagnosis in diagnoses:
        unreadable = str(diagnosis.unreadable) if diagnosis.unreadable else None
        logs.append(
            {"log": diagnosis.name, **diagnosis_json(diagnosis, cases, versions), "unreadable": unreadable}
        )
    matches = [{"log": log["log"], **match} for log in logs for match in log["matches"]]
    return {"matches": storable(matches), "logs": storable(logs)}


def print_diagnosis(
    console: Console, diagnosis: Diagnosis, cases: Mapping[str, Case], versions: DeclaredVersions | None
) -> None:
    """Print each known bug that one log shows, or else its last error."""
    for index, name in enumerate(diagnosis.lines):
        if index:
            say(console, "")
        _print_match(console, diagnosis, cases[name], _detail_rows(cases[name], versions))
    if diagnosis.lookup.possible:
        say(console, POSSIBLE_HINT)
    if not diagnosis.lines:
        searched = counted(len(cases) - len(diagnosis.lookup.not_searched), "known bug")
        say(console, f"No match: the log shows none of {searched}.", "bold")
        hints = _unknown_error_lines(diagnosis.unknown) if diagnosis.unknown else NO_MATCH_HINTS
        say(console, "\n".join(hints))
    _print_not_searched(console, diagnosis)


def print_diagnoses(
    console: Console,
    diagnoses: Sequence[Diagnosis],
    cases: Mapping[str, Case],
    versions: DeclaredVersions | None,
) -> None:
    """Print each log under its name. A case is described only in the first log that shows it."""
    described: set[str] = set()
    for diagnosis in diagnoses:
        say(console, f"==> {shortened(storable(diagnosis.name), 1000)} <==", "bold")
        for name in diagnosis.lines:
            details = [] if name in described else _detail_rows(cases[name], versions)
            _print_match(console, diagnosis, cases[name], details)
            described.add(name)
        if diagnosis.unreadable:
            say(console, str(diagnosis.unreadable), STYLES["error"])
        elif not diagnosis.lines and diagnosis.unknown:
            say(console, "\n".join(["No match.", *_unknown_error_lines(diagnosis.unknown)]))
        elif not diagnosis.lines:
            say(console, "No match, and no Python error in it.")
        _print_not_searched(console, diagnosis)
        say(console, "")
    if any(diagnosis.lookup.possible for diagnosis in diagnoses):
        say(console, POSSIBLE_HINT)
    tally = Counter(map(_category, diagnoses))
    counts = ", ".join(f"{count} {category}" for category, count in tally.most_common())
    say(console, f"{counted(len(diagnoses), 'log')}: {counts}.", "bold")


def _category(diagnosis: Diagnosis) -> str:
    """Return the words under which the closing line counts this log."""
    if diagnosis.unreadable:
        return "not read"
    if diagnosis.lookup.matches:
        return "with a known bug"
    if diagnosis.lookup.possible:
        return "with a possible match"
    return "with an unknown error" if diagnosis.unknown else "with no match"


def _detail_rows(case: Case, versions: DeclaredVersions | None) -> list[Row]:
    rows = brief_rows(case)
    if versions:
        rows.append(("your versions", [": ".join(filter(None, exposure_to(case, versions)))]))
    return rows


def _print_match(console: Console, diagnosis: Diagnosis, case: Case, details: Sequence[Row]) -> None:
    possibly = "Possibly " if case.name in diagnosis.lookup.possible else ""
    say(console, f"{possibly}{case.name}: {case.title}", "bold")
    say(console, "\n".join(aligned([("in the log", [diagnosis.lines[case.name]]), *details])))


def _print_not_searched(console: Console, diagnosis: Diagnosis) -> None:
    for name, reason in diagnosis.lookup.not_searched.items():
        say(console, f"{name} was not searched for: {reason}", STYLES["error"])


def _unknown_error_lines(unknown: Mapping[str, str | None]) -> list[str]:
    """Describe an error that matches no known bug, and say how to find its cause."""
    place = unknown["raised_at"]
    rows: list[Row] = []
    if unknown["error"]:
        rows.append(("last error", [unknown["error"]]))
    if place:
        rows.append(("raised by", [f"{unknown['raised_by'] or 'your own code'}, at {place}"]))
    if unknown["missing_from"]:
        rows.append(("missing from", [unknown["missing_from"]]))
    lines = aligned(rows)
    if unknown["command"]:
        lines.append("To find the release, fill in the words in capitals:")
        lines.append(f"  {unknown['command']}")
    elif place:
        lines.append(NO_PACKAGE_HINT)
    else:
        lines.append(NO_MATCH_HINTS[0])
    return lines
