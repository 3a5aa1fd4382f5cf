"""A gate's two sides: resolving them, and what the report says of them before anything runs."""

import shlex
from dataclasses import replace
from pathlib import Path

from harness.analysis.edits.edit import edit_between
from harness.comparison.settings import Settings
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.early_builds import asks_for_a_nightly
from harness.core.errors import shown
from harness.core.model import Need
from harness.formats.gate import PINS_NAMES, GateReport, SideSummary
from harness.formats.results import Move, moves
from harness.project.loading import Project
from harness.reporters.gate_folder import write_own
from harness.sides.applying import ApplyInstructions, plan_application
from harness.sides.movement import (
    are_equal,
    equal_by_assumption_problems,
    have_the_same_requirements,
    left_out_problems,
    unmoved_problems,
)
from harness.sides.pair import Pair, Question, resolve_pair
from harness.sides.pins_files import fresh_install, pins_text
from harness.sides.side import Side
from harness.sides.sources import with_sources
from harness.sides.unapplied_settings import unapplied_settings
from harness.system.secrecy import redacted
from harness.workflows.gate.default_sides import compared_with_itself, upgraded_already


def resolve_sides(settings: Settings, project: Project, activity: Activity) -> Pair:
    """Return both sides, each with its packages, its variables and its source."""
    question = settings.question(project.facts, settings.from_ or "", settings.to)
    pair = resolve_pair(question, project, project.runner(settings.runner), activity)
    pair = with_sources(pair, settings.from_source)
    old = replace(pair.old, env=tuple(settings.variables(new_side=False).assigned.items()))
    new = replace(pair.new, env=tuple(settings.variables(new_side=True).assigned.items()))
    return replace(pair, old=old, new=new)


def with_sides(report: GateReport, pair: Pair, settings: Settings) -> GateReport:
    """Return the report with both sides, what moves between them, and why that may be no upgrade to judge."""
    question = settings.question(pair.old.required.facts, "", None)
    notes = list(report.notes)
    edit = edit_between(pair.old, pair.new)
    if are_equal(pair):
        notes.append("The two sides have the same Python and the same pins.")
    changes = {
        "old": _summary(pair.old, report.old),
        "new": _summary(pair.new, report.new),
        "unknown": unapplied_settings(pair, [need.name for need in question.upgrade]),
        "moves": _moves(pair),
        "edited": list(map(str, edit.files)),
        "problems": _why_there_is_no_upgrade(pair, question, settings, has_an_edit=bool(edit)),
        "notes": notes,
        "only_read": settings.no_run,
    }
    return report.model_copy(update=changes)


def _moves(pair: Pair) -> list[Move]:
    """Return what moves: Python first, and then what the team itself pinned."""
    required = pair.old.required
    before = {PYTHON: pair.old.python, **pair.old.versions}
    after = {PYTHON: pair.new.python, **pair.new.versions}
    pinned = required.roots.intersection(required.pins)
    moved = moves(before, after, list(required.roots))
    return sorted(moved, key=lambda move: (move.name != PYTHON, move.name not in pinned))


def _why_there_is_no_upgrade(
    pair: Pair, question: Question, settings: Settings, *, has_an_edit: bool
) -> list[str]:
    if not settings.to:
        differs_otherwise = bool(settings.to_env) or has_an_edit
        problems = unmoved_problems(
            pair, question.upgrade, question.hold, differs_otherwise=differs_otherwise
        )
        if has_an_edit and are_equal(pair):
            return problems or upgraded_already(pair)
        return problems
    if are_equal(pair) and settings.to_env:
        return []
    if are_equal(pair) and has_an_edit and have_the_same_requirements(pair):
        return left_out_problems(pair, question.without)
    problems = compared_with_itself(pair) if are_equal(pair) and not has_an_edit else []
    return [*problems, *equal_by_assumption_problems(pair), *left_out_problems(pair, question.without)]


def write_advice(
    pair: Pair, settings: Settings, folder: Path, upgrade: ApplyInstructions | None = None
) -> ApplyInstructions:
    """Write both sides' pins, and the files with which the team makes the upgrade."""
    for name, side in (("from", pair.old), ("to", pair.new)):
        write_own(folder, PINS_NAMES[name], pins_text(pair, side, folder))
    question = settings.question(pair.old.required.facts, "", None)
    is_early = any(need.url or asks_for_a_nightly(need.specifier) for need in question.upgrade)
    if is_early or any(_changes_cuda(pair, need) for need in question.upgrade):
        # After a patch of versions, the team's own tool would install other packages than were compared.
        pins = shlex.quote(shown(folder / PINS_NAMES["to"]))
        return ApplyInstructions(
            notes=[f"To try this build by hand, in a new environment: pip install --no-deps -r {pins}"]
        )
    if upgrade is None and not settings.to:
        upgrade = plan_application(pair, question.upgrade, question.choice, folder)
    upgrade = upgrade or ApplyInstructions()
    install = fresh_install(pair, question.choice, upgrade.pinned, folder)
    for name, content in (upgrade.files | install.files).items():
        write_own(folder, name, content)
    return replace(upgrade, notes=[*upgrade.notes, *install.notes])


def _changes_cuda(pair: Pair, spec: Need) -> bool:
    """Return whether the upgrade names another GPU build than the team's own file leads to."""
    new = pair.new.resolution
    if not spec.hardware or not new.request.runner.gpus:
        return False
    own_build = pair.old.required.facts.family(spec.name).flavour(new.condition_values, gpu=True)
    named_build = new.request.facts.family(spec.name).flavour(new.condition_values, gpu=True)
    return own_build != named_build


def _summary(side: Side, typed: SideSummary) -> SideSummary:
    """Return what the report says of a side. Notes that start alike become one, with a list."""
    entries_by_start: dict[str, list[str]] = {}
    for note in side.notes:
        start, colon, entry = note.rpartition(": ")
        if note.endswith("."):
            entries_by_start.setdefault(note, [])
        elif entry not in entries_by_start.setdefault(start + colon, []):
            entries_by_start[start + colon].append(entry)
    return SideSummary(
        side=typed.side,
        source=side.source.name,
        commit=side.source.commit,
        python=side.python,
        packages=side.versions,
        as_of=side.resolution.request.as_of,
        declared=sorted(side.required.roots),
        assumed=[redacted(start + ", ".join(entries)) for start, entries in entries_by_start.items()],
    )
