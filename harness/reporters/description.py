"""A case's header in words, for a terminal and for a page. Pure."""

import re
import shlex
import signal
from collections.abc import Iterable, Sequence

from harness.core.conditions import Condition
from harness.core.model import Case, Variant
from harness.reporters.markup import code, link, plain, prose, web_address

Row = tuple[str, Sequence[str]]
_TRACKER = re.compile(r"https://github\.com/[^/]+/([^/]+)/(?:issues|pull)/(\d+)")


def condition_words(condition: Condition) -> str:
    return " and ".join(map(str, condition)) or "everywhere"


def affected_words(case: Case) -> list[str]:
    return [condition_words(condition) for condition in case.affected] or ["its reported stack alone"]


def reported_words(case: Case) -> str:
    stack = case.reported
    date = f", as of {stack.as_of[:10]}" if stack.as_of else ""
    return ", ".join([f"Python {stack.python}", *map(str, stack.packages)]) + date


def workaround_words(variant: Variant) -> str:
    limit = f" (Only with {condition_words(variant.applies)}.)" if variant.applies else ""
    return f"{variant.name}: {variant.summary}{limit}"


def brief_rows(case: Case) -> list[Row]:
    """What someone who has met the bug needs."""
    return [
        ("report", [case.source] if case.source else []),
        ("simulated", [case.simulated] if case.simulated else []),
        ("affected", [f"{'or ' * bool(index)}{words}" for index, words in enumerate(affected_words(case))]),
        ("workarounds", [workaround_words(variant) for variant in case.variants[1:]] or ["none is known"]),
    ]


def full_rows(case: Case, script: str, run: Sequence[str]) -> list[Row]:
    signature = case.signature
    symptoms = [*signature.patterns, *(f"death by {signal.Signals(one).name}" for one in signature.signals)]
    symptoms += [f"still running after {case.timeout:g} s"] * signature.timeout
    symptoms += ["a kill for memory"] * signature.out_of_memory
    return [
        *brief_rows(case),
        ("reported on", [reported_words(case)]),
        ("tested where", [condition_words(case.applies), *_without_words(case)]),
        ("runners", case.runners or []),
        ("signature", symptoms),
        ("uses", _use_words(case)),
        ("script", [script]),
        ("run it", [shlex.join(run)]),
    ]


def _without_words(case: Case) -> list[str]:
    return [
        f"or without {name}: {condition_words(one)}" for name, some in case.without.items() for one in some
    ]


def _use_words(case: Case) -> Sequence[str]:
    """A rule is best told by code that meets it."""
    if not case.use_rule:
        return case.uses or ["it can strike any code"]
    meeting = [one.code for one in case.examples if one.expected]
    return ["code such as:", *meeting[0].split("\n")] if meeting else ["see the rule in its header"]


def aligned(rows: Iterable[Row]) -> list[str]:
    return [f"  {'' if index else name:14}{line}" for name, lines in rows for index, line in enumerate(lines)]


def catalog_page(cases: Sequence[Case]) -> str:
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
        about += [f"**Simulated**: {_sentence(case.simulated)}"] if case.simulated else []
        columns = [
            code(case.name),
            " ".join(filter(None, about)),
            "<br>or ".join(map(plain, affected_words(case))),
            "<br>".join(_sentence(variant.summary) for variant in case.variants[1:]),
        ]
        lines.append(f"| {' | '.join(columns)} |")
    return "\n".join(lines)


def _sentence(text: str) -> str:
    """Escaped, unless GitHub would link or notify from it all the same."""
    ended = text if text.endswith((".", "?", "!")) else f"{text}."
    return prose(ended) if re.search(r"@|://|www\.|#\d|:\w+:", ended, re.IGNORECASE) else plain(ended)


def _report_link(source: str | None) -> str:
    tracked = _TRACKER.fullmatch(web_address(source) or "")
    return link(f"{tracked[1]} {tracked[2]}" if tracked else "Report", source)
