"""The causes of a gate's report."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.comparison.baseline import Baseline
from harness.core.conditions import PYTHON, any_holds
from harness.core.errors import shown
from harness.core.model import Case
from harness.core.text import printable
from harness.formats.gate import Blamed, Cause, Finding, GateReport
from harness.gate.causes.blaming import Blame, Blamer
from harness.gate.causes.grouping import FindingGroup, groups_of
from harness.gate.causes.steps import next_steps
from harness.gate.causes.suspects import Suspects
from harness.gate.causes.trials import Trials
from harness.probes.interface import Probe
from harness.project.fields import needs
from harness.sides.side import Side

MOST_QUOTED, LONGEST_LINE = 50, 120
_LINE = re.compile(r"(.+?)(?::|, cell (\d+), line )(\d+)")


def unblamed(outcome: GateReport) -> list[Cause]:
    """For a gate that stopped before it could look into them."""
    return [as_cause(group, Blame(), [], lambda _: "") for group in groups_of(outcome.introduced, ())]


def causes_of(
    outcome: GateReport,
    baseline: Baseline,
    probes: Sequence[Probe],
    deadline: float,
    reducing: Callable[[Finding], str | None],
) -> list[Cause]:
    session, new = baseline.session, baseline.pair.new
    groups = known_groups(outcome.introduced, baseline, new)
    suspects = Suspects(baseline, new, {move.name: move for move in outcome.moves})
    blamer, quote = Blamer(suspects, Trials(baseline, probes, groups, deadline)), quoter(baseline)
    asked_for = [need.name for need in needs(session.settings.upgrade, session.facts)]
    causes = []
    for group in groups:
        blame = blamer.blame(group)
        steps = next_steps(group, blame, session.settings, asked_for)
        steps += [
            f"To shrink it to a bug report: {one}" for one in filter(None, map(reducing, group.findings))
        ][:1]
        steps += filter(None, [outcome.again])
        causes.append(as_cause(group, blame, [] if group.findings[0].accepted else steps, quote))
    return causes


def known_groups(findings: Sequence[Finding], baseline: Baseline, new: Side) -> list[FindingGroup]:
    """Each with the known bug whose error it is, if any."""
    reproduced = {one.name for one in findings if one.after == "reproduced"}
    cases = [case for case in baseline.cases if case.name in reproduced or is_expected(case, baseline, new)]
    return groups_of(findings, sorted(cases, key=lambda case: case.name not in reproduced))


def is_expected(case: Case, baseline: Baseline, side: Side) -> bool:
    present = {**side.versions, PYTHON: side.python, "runner": baseline.session.runner.name}
    return not case.simulated and any_holds(case.beside(present).affected, present)


def as_cause(group: FindingGroup, blame: Blame, steps: list[str], quote: Callable[[str], str]) -> Cause:
    return Cause(
        reason=group.reason,
        blame=[Blamed(package=one.name, before=one.before, after=one.after) for one in blame.moves],
        proved=blame.proved,
        used_at=group.places,
        findings=[one.name for one in group.findings],
        kinds=[one.kind for one in group.findings],
        next=steps,
        code={place: line for place in group.places[:MOST_QUOTED] if (line := quote(place))},
        case=group.case.name if group.case else None,
        title=group.case.title if group.case else None,
        source=group.case.source if group.case else None,
        accepted=group.findings[0].accepted,
    )


def quoter(baseline: Baseline) -> Callable[[str], str]:
    units = {(shown(unit.path), unit.cell): unit for unit in baseline.source.units}

    def quote(place: str) -> str:
        found = _LINE.fullmatch(place)
        unit = found and units.get((shown(Path(found[1]).resolve()), int(found[2]) if found[2] else None))
        line = unit.text.split("\n")[int(found[3]) - 1 :][:1] if found and unit else []
        text = printable(baseline.session.secrets.masked("".join(line)).strip().expandtabs(4))
        return text if len(text) <= LONGEST_LINE else text[: LONGEST_LINE - 3] + "..."

    return quote
