"""A gate's two sides: resolving them, and what the report says of them before anything runs."""

import shlex
from dataclasses import replace
from pathlib import Path

from harness.comparison.settings import Settings
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.early_builds import asks_for_a_nightly
from harness.core.errors import shown
from harness.core.model import Need
from harness.formats.gate import PINS_NAMES, GateReport, SideSummary
from harness.formats.results import moves
from harness.project.loading import Project
from harness.reporters.gate_folder import write_own
from harness.sides.applying import Application, application
from harness.sides.movement import are_equal, equal_by_assumption, left_out, unmoved
from harness.sides.pair import Pair, resolve_pair
from harness.sides.pins_files import fresh_install, pins_text
from harness.sides.side import Side
from harness.sides.unapplied import unapplied_settings
from harness.system.secrecy import redacted
from harness.workflows.gate.default_sides import compared_with_itself


def resolve_sides(settings: Settings, project: Project, activity: Activity) -> Pair:
    question = settings.question(project.facts, settings.from_ or "", settings.to)
    pair = resolve_pair(question, project, project.runner(settings.runner), activity)
    old, new = (
        replace(side, env=tuple(settings.variables(side is pair.new)[0].items()))
        for side in (pair.old, pair.new)
    )
    return replace(pair, old=old, new=new)


def with_sides(outcome: GateReport, pair: Pair, settings: Settings) -> GateReport:
    """With what moves between them, and why that may be no upgrade to judge."""
    old, new = pair.old, pair.new
    question = settings.question(old.required.facts, "", None)
    pinned = old.required.roots.intersection(old.required.pins)
    moved = moves(
        {PYTHON: old.python, **old.versions}, {PYTHON: new.python, **new.versions}, list(old.required.roots)
    )
    moved.sort(key=lambda move: (move.name != PYTHON, move.name not in pinned))
    problems = []
    if not settings.to:
        problems = unmoved(pair, question.upgrade, question.hold, bool(settings.to_env))
    elif not (are_equal(pair) and settings.to_env):
        problems = [*equal_by_assumption(pair), *left_out(pair, question.without)]
        if are_equal(pair):
            problems[:0] = compared_with_itself(pair)
    notes = [*outcome.notes, *["The two sides have the same Python and the same pins."] * are_equal(pair)]
    sides = {"old": _summary(old, outcome.old), "new": _summary(new, outcome.new)}
    unknown = unapplied_settings(pair, [need.name for need in question.upgrade])
    return outcome.model_copy(
        update={
            **sides,
            "unknown": unknown,
            "moves": moved,
            "problems": problems,
            "notes": notes,
            "only_read": settings.no_run,
        }
    )


def write_advice(
    pair: Pair, settings: Settings, folder: Path, upgrade: Application | None = None
) -> Application:
    """Writes both sides' pins, and the files with which the team makes the upgrade."""
    for name, side in (("from", pair.old), ("to", pair.new)):
        write_own(folder, PINS_NAMES[name], pins_text(pair, side, folder))
    question = settings.question(pair.old.required.facts, "", None)
    is_early = any(need.url or asks_for_a_nightly(need.specifier) for need in question.upgrade)
    if is_early or any(_changes_cuda(pair, need) for need in question.upgrade):
        # After a patch of versions, the team's own tool would install other packages than were compared.
        pins = shlex.quote(shown(folder / PINS_NAMES["to"]))
        return Application(
            notes=[f"To try this build by hand, in a new environment: pip install --no-deps -r {pins}"]
        )
    if upgrade is None:
        upgrade = (
            Application() if settings.to else application(pair, question.upgrade, question.choice, folder)
        )
    install = fresh_install(pair, question.choice, upgrade.pinned, folder)
    for name, content in (upgrade.files | install.files).items():
        write_own(folder, name, content)
    return replace(upgrade, notes=[*upgrade.notes, *install.notes])


def _changes_cuda(pair: Pair, spec: Need) -> bool:
    """Return whether the upgrade names another GPU build than the team's own file leads to."""
    new = pair.new.resolution
    if not spec.hardware or not new.request.runner.gpus:
        return False
    own_family = pair.old.required.facts.family(spec.name)
    return own_family.flavour(True, new.present) != new.request.facts.family(spec.name).flavour(
        True, new.present
    )


def _summary(side: Side, typed: SideSummary) -> SideSummary:
    """Notes that start alike become one, with a list."""
    notes: dict[str, list[str]] = {}
    for note in side.notes:
        start, colon, item = note.rpartition(": ") if not note.endswith(".") else (note, "", "")
        notes.setdefault(start + colon, []).append(item)
    return SideSummary(
        side=typed.side,
        python=side.python,
        packages=side.versions,
        as_of=side.resolution.request.as_of,
        declared=sorted(side.required.roots),
        assumed=[
            redacted(start + ", ".join(filter(None, dict.fromkeys(items)))) for start, items in notes.items()
        ],
    )
