"""From the findings that block, to the causes of a gate's report."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.comparison.comparison import Comparison
from harness.comparison.finding import Finding
from harness.core.location import Location
from harness.core.text import printable
from harness.formats.gate import Blamed, Cause
from harness.formats.places import place_text
from harness.formats.results import Move
from harness.gate.candidates import Gate
from harness.gate.causes.blaming import Blame, blame_for
from harness.gate.causes.edit_or_package import whole_causes
from harness.gate.causes.grouping import FindingGroup, groups_of
from harness.gate.causes.holding import Holding, holding_for
from harness.gate.causes.steps import next_steps, replacing_steps
from harness.gate.causes.suspects import Suspects
from harness.gate.causes.trials import Trials
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.system.secrecy import MASK, looks_secret

MOST_QUOTED = 50
LONGEST_LINE = 120
_SETTING = re.compile(r"""(?P<start>\b(?P<name>\w+)["']?\]?\s*[=:]\s*[rbf]?["'])(?P<value>[^"']+)""")


@dataclass(frozen=True)
class CauseFinder:
    """Makes the causes of the `broken` findings, each with its blame and with what the team can do.

    `commands_for` gives a cause's last steps, which are commands to type.
    """

    gate: Gate
    pair: Pair
    broken: Sequence[Finding]
    moves: Sequence[Move]
    commands_for: Callable[[FindingGroup], list[str]]

    def at_sight(self, *, has_tried_the_edit: bool = True) -> list[Cause]:
        """Return the causes with only the blame that is evident. This resolves nothing, and runs nothing."""
        groups = whole_causes(self.gate, self.pair.new, self.broken, may_run=has_tried_the_edit)
        suspects = self._suspects()
        return [self._cause(group, blame_for(group, suspects, self.pair), None) for group in groups]

    def with_trials(self) -> Iterator[Cause]:
        """Yield the same causes in the same order, each as soon as its trials have run."""
        groups = whole_causes(self.gate, self.pair.new, self.broken)
        suspects = self._suspects()
        trials = Trials(self.gate, self.pair, groups)
        for group in groups:
            # No trial is run for a cause that the team accepts.
            if group.accepted is not None:
                yield self._cause(group, blame_for(group, suspects, self.pair), None)
                continue
            blame = blame_for(group, suspects, self.pair, trials)
            yield self._cause(group, blame, holding_for(blame, trials))

    def _suspects(self) -> Suspects:
        return Suspects(self.gate.beside(self.pair.new), {move.name: move for move in self.moves})

    def _cause(self, group: FindingGroup, blame: Blame, holding: Holding | None) -> Cause:
        comparison = self.gate.beside(self.pair.new)
        steps = []
        if group.accepted is None:
            steps = next_steps(group, blame, comparison.session.settings, holding) + self.commands_for(group)
        cause = as_cause(group, blame, steps, quoted_lines(group, comparison))
        return _with_old_code(cause, group, comparison)


def unblamed_causes(broken: Sequence[Finding], accepted: Mapping[str, str]) -> list[Cause]:
    """Return the causes for a gate that stopped before it could look into them."""
    return [as_cause(group, Blame(), [], {}) for group in groups_of(broken, accepted=accepted)]


def causes_of_the_edit(gate: Gate, new: Side, broken: Sequence[Finding]) -> list[Cause]:
    """Return the causes that the edit is to blame for, and that the team does not accept."""
    comparison = gate.beside(new)
    causes = []
    for group in whole_causes(gate, new, broken):
        if group.is_the_edits and group.accepted is None:
            steps = next_steps(group, Blame(proved=True), comparison.session.settings)
            cause = as_cause(group, Blame(proved=True), steps, quoted_lines(group, comparison))
            causes.append(_with_old_code(cause, group, comparison))
    return causes


def quoted_causes(broken: Sequence[Finding], comparison: Comparison) -> list[Cause]:
    """Return the causes with their lines of code, but with no search for their blame."""
    causes = []
    for group in groups_of(broken):
        cause = as_cause(group, Blame(), replacing_steps(group), quoted_lines(group, comparison))
        causes.append(_with_old_code(cause, group, comparison))
    return causes


def as_cause(group: FindingGroup, blame: Blame, steps: list[str], code: Mapping[Location, str]) -> Cause:
    """Return a cause as gate.json stores it."""
    cause = Cause(
        reason=group.reason,
        blame=[Blamed(package=move.name, before=move.before, after=move.after) for move in blame.moves],
        proved=blame.proved,
        edit=group.is_the_edits,
        may_be_edit=group.may_be_the_edits,
        used_at=list(map(place_text, group.locations)),
        findings=[finding.name for finding in group.findings],
        kinds=[finding.kind.name for finding in group.findings],
        next=steps,
        code={place_text(location): line for location, line in code.items()},
        accepted=group.accepted,
    )
    if not group.case:
        return cause
    return cause.model_copy(
        update={"case": group.case.name, "title": group.case.title, "source": group.case.source}
    )


def quoted_lines(group: FindingGroup, comparison: Comparison) -> dict[Location, str]:
    """Return the team's line of code at each of a cause's first locations."""
    folder = comparison.new.source.folder
    units = {(unit.path, unit.cell): unit for unit in comparison.code.source.units}
    quoted = {}
    for location in group.locations[:MOST_QUOTED]:
        unit = units.get(((folder / location.path).resolve(), location.cell))
        if unit is None or location.line is None:
            continue
        line = "".join(unit.text.split("\n")[location.line - 1 : location.line])
        if text := _as_quoted(line, comparison):
            quoted[location] = text
    return quoted


def _with_old_code(cause: Cause, group: FindingGroup, comparison: Comparison) -> Cause:
    """Return the cause with what the old side has at each of its edited lines."""
    old_code: dict[str, str] = {}
    removed_code: dict[str, str] = {}
    for location in group.locations[:MOST_QUOTED]:
        change = comparison.edit.change_at(location)
        if change and (line := change.old_lines.get(location)):
            quotes = old_code if change.new else removed_code
            quotes[place_text(location)] = _as_quoted(line, comparison)
    return cause.model_copy(update={"old_code": old_code, "removed_code": removed_code})


def _as_quoted(line: str, comparison: Comparison) -> str:
    def without_its_secret(setting: re.Match[str]) -> str:
        return f"{setting['start']}{MASK}" if looks_secret(setting["name"], setting["value"]) else setting[0]

    # An edit may have taken out a password, which no run then reads.
    line = _SETTING.sub(without_its_secret, line)
    text = printable(comparison.session.secrets.masked(line).strip().expandtabs(4))
    if len(text) > LONGEST_LINE:
        return text[: LONGEST_LINE - 3] + "..."
    return text
