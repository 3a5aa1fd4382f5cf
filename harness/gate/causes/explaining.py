"""From the findings that block, to the causes of a gate's report."""

from collections.abc import Callable, Mapping, Sequence

from harness.comparison.comparison import Comparison
from harness.comparison.finding import Finding
from harness.core.conditions import PYTHON, any_holds
from harness.core.location import Location
from harness.core.model import Case, Runner
from harness.core.text import printable
from harness.formats.gate import Blamed, Cause
from harness.formats.places import place_text
from harness.formats.results import Move
from harness.gate.candidates import Gate
from harness.gate.causes.blaming import Blame, blame_for
from harness.gate.causes.grouping import FindingGroup, groups_of
from harness.gate.causes.steps import next_steps
from harness.gate.causes.suspects import Suspects
from harness.gate.causes.trials import Trials
from harness.project.fields import needs
from harness.sides.pair import Pair
from harness.sides.side import Side

MOST_QUOTED = 50
LONGEST_LINE = 120


def causes_of(
    gate: Gate,
    pair: Pair,
    broken: Sequence[Finding],
    moves: Sequence[Move],
    deadline: float,
    commands_for: Callable[[FindingGroup], list[str]],
) -> list[Cause]:
    """Return the causes of these findings, each with its blame and with what the team can do.

    No trial starts after the `deadline`. `commands_for` gives the last steps, which are commands to type.
    """
    session = gate.workbench.session
    comparison = gate.beside(pair.new)
    groups = groups_with_known_bugs(broken, comparison)
    suspects = Suspects(comparison, {move.name: move for move in moves})
    trials = Trials(gate, pair, groups, deadline)
    asked_for = [need.name for need in needs(session.settings.upgrade, session.facts)]
    causes = []
    for group in groups:
        blame = blame_for(group, suspects, trials)
        steps = []
        if group.accepted is None:
            steps = next_steps(group, blame, session.settings, asked_for) + commands_for(group)
        causes.append(as_cause(group, blame, steps, quoted_lines(group, comparison)))
    return causes


def unblamed_causes(broken: Sequence[Finding], accepted: Mapping[str, str]) -> list[Cause]:
    """Return the causes for a gate that stopped before it could look into them."""
    return [as_cause(group, Blame(), [], {}) for group in groups_of(broken, accepted=accepted)]


def groups_with_known_bugs(findings: Sequence[Finding], comparison: Comparison) -> list[FindingGroup]:
    """Return the groups of these findings, each with the known bug whose error it is, if any."""
    session = comparison.session
    names = {finding.name for finding in findings if finding.after == "reproduced"}
    reproduced = [case for case in session.cases if case.name in names]
    others = [case for case in session.cases if case.name not in names]
    expected = [case for case in others if is_expected(case, comparison.new, session.runner)]
    return groups_of(findings, [*reproduced, *expected], session.settings.accept)


def is_expected(case: Case, side: Side, runner: Runner) -> bool:
    """Return whether the case's header says that this side has its bug."""
    present = {**side.versions, PYTHON: side.python, "runner": runner.name}
    return not case.simulated and any_holds(case.for_packages(present).affected, present)


def as_cause(group: FindingGroup, blame: Blame, steps: list[str], code: Mapping[Location, str]) -> Cause:
    """Return a cause as gate.json stores it."""
    cause = Cause(
        reason=group.reason,
        blame=[Blamed(package=move.name, before=move.before, after=move.after) for move in blame.moves],
        proved=blame.proved,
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
        text = printable(comparison.session.secrets.masked(line).strip().expandtabs(4))
        if len(text) > LONGEST_LINE:
            text = text[: LONGEST_LINE - 3] + "..."
        if text:
            quoted[location] = text
    return quoted
