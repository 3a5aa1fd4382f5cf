"""Chooses a new case's title and signature from the way in which its script fails."""

import json
import signal
from collections.abc import Sequence
from typing import NamedTuple

from harness.core.errors import SetupError
from harness.core.patterns import match_spans
from harness.core.text import printable
from harness.core.verdict import how_it_ended
from harness.workflows.authoring.script_runs import ScriptOutcome
from harness.workflows.authoring.signature import propose_signature
from harness.workflows.authoring.tracebacks import hides_its_error


class CaseSymptom(NamedTuple):
    """A failure as a case's header describes it. The signature is a TOML value."""

    title: str
    signature: str


def symptom_of(run: ScriptOutcome, given_pattern: str | None) -> CaseSymptom:
    """Return the symptom of the failed run. Raise SetupError if nothing tells it from other failures."""
    ending = run.ending
    if ending.limit and not given_pattern:
        return CaseSymptom("The script does not end", "{ timeout = true }")
    if -ending.code in set(signal.Signals) and not given_pattern:
        name = signal.Signals(-ending.code).name
        return CaseSymptom(f"The script dies by {name}", f'{{ signal = "{name}" }}')

    lines = run.lines()
    if hides_its_error(lines) and (not given_pattern or _is_in_the_last_line_alone(given_pattern, lines)):
        raise SetupError(
            "the script says only that a subprocess failed, as it would for any failure. "
            "Let the subprocess's own error be printed. If that is no traceback, name it with --signature."
        )
    if given_pattern:
        return CaseSymptom(_require_match(run, given_pattern), _toml_string(given_pattern))

    proposal = propose_signature([printable(line) for line in lines])
    if not proposal or not proposal.pattern:
        remedy = "Give its check a message, or say what to look for with --signature."
        raise SetupError(f"the script fails ({how_it_ended(ending)}) without saying how. {remedy}")
    _require_match(run, proposal.pattern)
    return CaseSymptom(proposal.title, _toml_string(proposal.pattern))


def _require_match(run: ScriptOutcome, pattern: str) -> str:
    """Return the part of the output that shows the pattern. Raise SetupError if there is none."""
    match = None if run.ending.limit else run.find(pattern)
    if match is None:
        raise SetupError(
            f"{pattern!r} is not in the script's failure ({how_it_ended(run.ending)}). Try --signature."
        )
    return match


def _is_in_the_last_line_alone(pattern: str, lines: Sequence[str]) -> bool:
    output = "".join(lines)
    without_last_line = output.rstrip().rpartition("\n")[0]
    return bool(match_spans(pattern, output)) and not match_spans(pattern, without_last_line)


def _toml_string(text: str) -> str:
    """Quote the text as a literal string if TOML allows, so that a pattern's backslashes stay single."""
    if not text.isprintable() or "'''" in text or text.endswith("'") or text.startswith("'"):
        return json.dumps(text, ensure_ascii=False)
    if "'" in text:
        return f"'''{text}'''"
    return f"'{text}'"
