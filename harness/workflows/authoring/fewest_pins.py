"""Which pins a new case needs beyond those of its own imports, found by running it."""

from collections.abc import Callable, Collection
from dataclasses import replace

from harness.formats.bisect import Answer
from harness.formats.results import CellResult
from harness.search.bisection import smallest_set
from harness.search.oracle import Oracle
from harness.workflows.authoring.adopting import Adopted

Run = Callable[[Adopted], CellResult]
Names = Callable[[Adopted], Collection[str]]


def with_fewest_pins(draft: Adopted, run: Run, drifting: Names, loaded: Names) -> Adopted:
    """Return the draft with the pins that it needs to reproduce. If it never does, it keeps every version.

    It starts from none, so that the usual case takes one run in a small environment. `run` says "reproduced"
    only for the script's own errors. `drifting` gives the dependencies that would get other versions than the
    script had, and `loaded` all that the script loads.
    """
    bare = _with_what_it_lacks(replace(draft, needed=()), run)
    if _reproduces(bare, run):
        return bare
    exact = _with_what_it_lacks(bare.needing(drifting(bare)), run)
    fuller = exact
    if not _reproduces(exact, run):
        fuller = exact.needing(_optional(exact, [*loaded(exact), *exact.involved]))
        fuller = fuller.needing(drifting(fuller))
    if not _reproduces(fuller, run):
        return exact

    def judge(names: frozenset[str], _: int) -> Answer:
        return "bad" if _reproduces(bare.needing(names), run) else "good"

    candidates = {name: frozenset([name]) for name in fuller.needed if name not in bare.needed}
    return bare.needing(smallest_set(candidates, Oracle(judge)).moved)


def _reproduces(draft: Adopted, run: Run) -> bool:
    return run(draft).outcome == "reproduced"


def _with_what_it_lacks(draft: Adopted, run: Run) -> Adopted:
    """Add each package that another imports without requiring it, as Keras does its backend."""
    while (result := run(draft)).outcome == "broken" and (lacked := draft.lacked(result.reason)):
        draft = draft.needing(lacked)
    return draft


def _optional(draft: Adopted, loaded: Collection[str]) -> list[str]:
    """Return the loaded packages that nothing in the case would install, and that a case can name."""
    active = draft.active
    others = set(loaded) - active.closure(draft.roots)
    return [name for name in others if all(map(active.can_be_pinned, active.closure([name])))]
