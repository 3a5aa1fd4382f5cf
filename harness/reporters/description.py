"""Describes a case's header in words, for a terminal and for the catalog's page. Pure."""

import re
import shlex
import signal
from collections.abc import Iterable, Sequence

from harness.core.conditions import Condition
from harness.core.model import Case, Variant
from harness.reporters.markdown_escaping import as_code, as_link, as_prose, escape_own_words, web_address

# A heading, and the lines beside it. A row without lines is not printed.
Row = tuple[str, Sequence[str]]
_GITHUB_ISSUE = re.compile(r"https://github\.com/[^/]+/([^/]+)/(?:issues|pull)/(\d+)")
# Text that GitHub turns into a link, a mention or an emoji even when it is escaped.
_AUTOLINKED = re.compile(r"@|://|www\.|#\d|:\w+:", re.IGNORECASE)


def condition_words(condition: Condition) -> str:
    return " and ".join(map(str, condition)) or "everywhere"


def affected_words(case: Case) -> list[str]:
    """Return a line for each alternative condition under which the case has its bug."""
    return [condition_words(condition) for condition in case.affected] or ["its reported stack alone"]


def reported_words(case: Case) -> str:
    """Return the Python, the packages and the date of the case's bug report."""
    stack = case.reported
    date = f", as of {stack.as_of[:10]}" if stack.as_of else ""
    return ", ".join([f"Python {stack.python}", *map(str, stack.packages)]) + date


def workaround_words(variant: Variant) -> str:
    limit = f" (Only with {condition_words(variant.applies)}.)" if variant.applies else ""
    return f"{variant.name}: {variant.summary}{limit}"


def brief_rows(case: Case) -> list[Row]:
    """Return the rows that someone who has met the bug needs."""
    rows: list[Row] = []
    if case.source:
        rows.append(("report", [case.source]))
    if case.simulated:
        rows.append(("simulated", [case.simulated]))
    first, *alternatives = affected_words(case)
    rows.append(("affected", [first, *(f"or {condition}" for condition in alternatives)]))
    workarounds = [workaround_words(variant) for variant in case.variants[1:]]
    rows.append(("workarounds", workarounds or ["none is known"]))
    return rows


def full_rows(case: Case, script: str, run_command: Sequence[str]) -> list[Row]:
    """Return the rows that `repro show` prints of a case."""
    return [
        *brief_rows(case),
        ("reported on", [reported_words(case)]),
        ("tested where", [condition_words(case.applies), *_without_words(case)]),
        ("runners", case.runners or []),
        ("signature", _signature_words(case)),
        ("uses", _use_words(case)),
        ("script", [script]),
        ("run it", [shlex.join(run_command)]),
    ]


def _signature_words(case: Case) -> list[str]:
    signature = case.signature
    symptoms = list(signature.patterns)
    for number in signature.signals:
        symptoms.append(f"death by {signal.Signals(number).name}")
    if signature.timeout:
        symptoms.append(f"still running after {case.timeout:g} s")
    if signature.out_of_memory:
        symptoms.append("a kill for memory")
    return symptoms


def _without_words(case: Case) -> list[str]:
    lines = []
    for package, conditions in case.without.items():
        for condition in conditions:
            lines.append(f"or without {package}: {condition_words(condition)}")
    return lines


def _use_words(case: Case) -> Sequence[str]:
    """Say which code meets the bug. A rule is shown by an example, which is easier to read."""
    if not case.use_rule:
        return case.uses or ["it can strike any code"]
    for example in case.examples:
        if example.expected:
            return ["code such as:", *example.code.split("\n")]
    return ["see the rule in its header"]


def aligned(rows: Iterable[Row]) -> list[str]:
    """Lay the rows out in two columns, with each heading beside the first of its lines."""
    output = []
    for heading, lines in rows:
        for index, line in enumerate(lines):
            left = heading if index == 0 else ""
            output.append(f"  {left:14}{line}")
    return output


def catalog_page(cases: Sequence[Case]) -> str:
    """Return a Markdown page with one row of a table for each case."""
    lines = [
        "<!-- Written by `repro show --markdown` from the headers in repros/. -->",
        "# The catalog",
        "",
        f"{len(cases)} cases. `repro show CASE` prints one in full.",
        "",
        "| Case | Bug | Affected | Workarounds |",
        "|---|---|---|---|",
    ]
    for case in cases:
        about = [_sentence(case.title), _report_link(case.source)]
        if case.simulated:
            about.append(f"**Simulated**: {_sentence(case.simulated)}")
        columns = [
            as_code(case.name),
            " ".join(filter(None, about)),
            "<br>or ".join(map(escape_own_words, affected_words(case))),
            "<br>".join(_sentence(variant.summary) for variant in case.variants[1:]),
        ]
        lines.append(f"| {' | '.join(columns)} |")
    return "\n".join(lines)


def _sentence(text: str) -> str:
    """Return the text as an escaped sentence, or as code if GitHub would link or notify from it anyway."""
    if not text.endswith((".", "?", "!")):
        text += "."
    return as_prose(text) if _AUTOLINKED.search(text) else escape_own_words(text)


def _report_link(source: str | None) -> str:
    issue = _GITHUB_ISSUE.fullmatch(web_address(source) or "")
    if not issue:
        return as_link("Report", source)
    repository, number = issue.groups()
    return as_link(f"{repository} {number}", source)
