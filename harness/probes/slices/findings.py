"""Turns the breaks that the new side saw into findings. It runs nothing."""

import re
from collections.abc import Iterable, Sequence

from harness.analysis.source.reading import Unit
from harness.comparison.error import printed_error
from harness.comparison.finding import Finding
from harness.core.location import Location
from harness.core.text import counted, shortened
from harness.formats.gate import FindingRecord
from harness.formats.kinds import Kind
from harness.probes.slices.definitions import scope_at
from harness.probes.slices.running import EntryResult, SeenBreak, SliceRunner

# Keras goes on to explain an error at length. The log has all of it.
LONGEST_REASON = 200
_DECLARES = re.compile(r"\s*(def|class|import|from) ")


def _count_lines(findings: Sequence[FindingRecord]) -> str:
    return f"{counted(len(findings), 'line')} of your models"


SLICE = Kind(
    "slice", "line", cost=35, rank=45, separators=("::", "."), merges_in_reports=False, count=_count_lines
)


def findings_of(results: Iterable[EntryResult], runner: SliceRunner) -> list[Finding]:
    """Return a finding for each line that breaks, however many entries lead to it."""
    by_name: dict[str, Finding] = {}
    masked = runner.side.masked
    for result in results:
        for seen in result.breaks:
            location = runner.location_of(seen.place)
            if location is None or _may_be_patched(seen, runner):
                continue
            reason = _first_sentences(masked(seen.message))
            name = _name_of(runner.unit_at(location), location, seen.word)
            finding = Finding(
                kind=SLICE,
                name=name,
                category="introduced",
                before="passed",
                after="failed",
                reason=reason,
                error=printed_error(reason, masked(seen.traceback + seen.message)),
                locations=[location],
                log=result.log,
            )
            by_name.setdefault(name, finding)
    return sorted(by_name.values(), key=_position)


def _may_be_patched(seen: SeenBreak, runner: SliceRunner) -> bool:
    """Return whether it is about a name that the team sets in a library, in code that may not have run."""
    assigned = {
        assignment.name for assignment in runner.code.library_uses.assigned if not assignment.on_instance
    }
    is_missing = seen.message.startswith("AttributeError")
    return seen.word in assigned or (is_missing and any(f"'{name}'" in seen.message for name in assigned))


def _first_sentences(message: str) -> str:
    if len(message) <= LONGEST_REASON:
        return message
    sentences, full_stop, _ = message[:LONGEST_REASON].rpartition(". ")
    return f"{sentences}." if full_stop else shortened(message, LONGEST_REASON)


def _name_of(unit: Unit, location: Location, word: str) -> str:
    """Return a name such as `net.py::Tail.build::as_list`, which stays when the line moves."""
    line = location.line or 1
    scope, start = scope_at(unit, line)
    lines = unit.text.split("\n")[start - 1 : line - 1]
    earlier = [text for text in lines if word in re.findall(r"\w+", text) and not _DECLARES.match(text)]
    last_part = word or "line"
    if earlier:
        last_part += f"-{len(earlier) + 1}"
    cell = "" if unit.cell is None else f"cell-{unit.cell}"
    return "::".join(filter(None, [str(location.path), cell, scope, last_part]))


def _position(finding: Finding) -> tuple[str, int, int]:
    location = finding.locations[0]
    return str(location.path), location.cell or 0, location.line or 0
