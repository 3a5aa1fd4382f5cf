"""Has the sides' own Pythons parse the code that the harness's Python cannot judge."""

import contextlib
import marshal
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import guest
from harness.analysis.source.parsing import OWN_PYTHON, Parsed, Refusal, minor_number
from harness.analysis.source.reading import Source, Unit, UnrunnableCode
from harness.analysis.source.rebuilding import rebuilt
from harness.comparison.layout import Layout
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.session import Session
from harness.comparison.settings import Settings
from harness.core.errors import SetupError
from harness.core.garbage_collection import never_collected
from harness.core.model import Python
from harness.core.pythons import minors_released, minors_within
from harness.guest.syntax import ANSWERS, MARSHAL_FORMAT, PIECES
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair

TIMEOUT = 600
# Python's own words for `print "a"`, which no later Python takes either.
_PYTHON_2_ERROR = "Missing parentheses in call to"


@dataclass(frozen=True)
class CandidatePythons:
    """The Pythons that may run the team's code. `newest` is one more, where the team names none."""

    of_the_sides: Sequence[Python]
    newest: Python | None = None


def pythons_of(pair: Pair, settings: Settings) -> CandidatePythons:
    """Return the Pythons of the sides. Where those were guessed, the team's may be a newer one."""
    of_the_sides = list(dict.fromkeys(side.resolution.request.python for side in (pair.new, pair.old)))
    declared = pair.old.declared
    allowed_minors = [minor for minor in minors_within(declared.listing.python) if minor in minors_released()]
    if settings.python or declared.local_python or not allowed_minors:
        return CandidatePythons(of_the_sides)
    newest = allowed_minors[-1]
    is_newer = all(minor_number(newest) > minor_number(python.minor) for python in of_the_sides)
    return CandidatePythons(of_the_sides, Python(newest) if is_newer else None)


def parsed_by_the_sides(
    source: Source, session: Session, layout: Layout, like: Resolution, pythons: CandidatePythons
) -> Source:
    """Return the source with a tree for all the code that one of the Pythons takes.

    Each is started without packages, so that it can be asked before a side is built.
    """

    def bare_side(python: Python) -> PreparedSide:
        request = Request(python, like.request.facts, (), None, like.request.runner)
        resolution = Resolution(request, {}, None)
        return PreparedSide(session, f"python-{python.minor}", f"Python {python.minor}", resolution, layout)

    return with_trees(source, pythons, bare_side)


def with_trees(
    source: Source, pythons: CandidatePythons, side_of: Callable[[Python], PreparedSide]
) -> Source:
    """Parse each unit here, and start another Python only for those that are refused."""
    candidates = [*pythons.of_the_sides, *filter(None, [pythons.newest])]
    grammar = max((python.minor for python in candidates), key=minor_number)
    outcomes = source.parsed_here(grammar)
    # By a unit's position, why it is not known whether that code can run.
    doubts: dict[int, str] = {}
    for python in candidates:
        refused = [
            index
            for index, outcome in enumerate(outcomes)
            if _is_worth_asking(python, pythons, outcome.refusal)
        ]
        if not refused:
            continue
        units = [source.units[index] for index in refused]
        try:
            answers = compile_on(side_of(python), units, with_trees=True)
        except SetupError as failure:
            doubts |= dict.fromkeys(
                refused, f"Python {python.minor} could not be asked to parse it: {failure}"
            )
            continue
        for index, answer in zip(refused, answers, strict=True):
            if answer is None:
                doubts[index] = "it nests too deeply"
            elif python in pythons.of_the_sides or not answer.refusal:
                outcomes[index] = answer
    return _with_outcomes(source, outcomes, doubts)


def _is_worth_asking(python: Python, pythons: CandidatePythons, refusal: Refusal | None) -> bool:
    """Return whether asking this Python about refused code can tell anything new."""
    if refusal is None or _PYTHON_2_ERROR in refusal.error:
        return False
    if refusal.is_about_syntax:
        return python.minor != OWN_PYTHON
    return python in pythons.of_the_sides


def _with_outcomes(source: Source, outcomes: Sequence[Parsed], doubts: dict[int, str]) -> Source:
    """Return the source with each unit's tree, and with the units that have none listed by their causes."""
    units: list[Unit] = []
    unread: dict[Path, str] = dict(source.unread)
    unrunnable = list(source.unrunnable)
    for index, (unit, outcome) in enumerate(zip(source.units, outcomes, strict=True)):
        refusal = outcome.refusal
        if refusal is None:
            units.append(replace(unit, settled=outcome))
            continue
        units.append(Unit(unit.path, "", unit.cell, unit.here))
        if index in doubts:
            unread[unit.path] = doubts[index]
        elif unit.is_abridged:
            unread[unit.path] = f"without its literal data, line {refusal.line} gives {refusal.error}"
        else:
            unrunnable.append(UnrunnableCode(unit.location(refusal.line), refusal.error))
    return replace(source, units=units, unread=list(unread.items()), unrunnable=unrunnable)


def compile_on(side: PreparedSide, units: Sequence[Unit], *, with_trees: bool = False) -> list[Parsed | None]:
    """Compile each unit on the side. One that compiles and gives no tree is None. Raises SetupError."""
    answers: list[dict[str, Any]] = []
    while waiting := units[len(answers) :]:
        pieces = marshal.dumps([(unit.code, unit.cell is not None) for unit in waiting], MARSHAL_FORMAT)
        job = side.job("syntax", guest.SYNTAX, "trees" if with_trees else "check")
        # A tree has all of the team's text in it, which does not belong in the cache.
        job = replace(job, inputs={PIECES: pieces}, timeout=TIMEOUT, self_contained=not with_trees)
        finished = side.execute(job, "parsing your code", alone=False)
        if finished.error or finished.ending.limit or not (finished.outputs / ANSWERS).exists():
            raise SetupError(finished.failure().reason)
        with (finished.outputs / ANSWERS).open("rb") as file, contextlib.suppress(EOFError):
            while True:
                answers.append(marshal.load(file))
        if len(answers) < len(units):
            # An older Python crashes on code that nests too deeply.
            answers.append({"refusal": (1, f"compiling it ends Python: {finished.failure().reason}")})
    with never_collected():
        return [_as_parsed(unit, answer) for unit, answer in zip(units, answers, strict=True)]


def _as_parsed(unit: Unit, answer: dict[str, Any]) -> Parsed | None:
    if "refusal" in answer:
        return unit.on_its_lines(Parsed(refusal=Refusal(*answer["refusal"])))
    return unit.on_its_lines(Parsed(rebuilt(answer["tree"]))) if "tree" in answer else None
