"""Finds which pins a new case needs beyond those of its own imports, by running it."""

from collections.abc import Callable, Collection
from dataclasses import replace

from harness.formats.bisect import Answer
from harness.formats.results import CellResult
from harness.search.bisection import smallest_bad_set
from harness.search.oracle import Oracle
from harness.workflows.authoring.adopting import Draft

RunDraft = Callable[[Draft], CellResult]
PackagesOf = Callable[[Draft], Collection[str]]


def with_fewest_pins(draft: Draft, run: RunDraft, drifting: PackagesOf, loaded: PackagesOf) -> Draft:
    """Return the draft with the pins that it needs to reproduce. If it never does, it keeps every version.

    It starts from none, so that the usual case takes one run in a small environment. `run` says "reproduced"
    only for the script's own errors. `drifting` gives the dependencies that would get other versions than the
    script had, and `loaded` all that the script loads.
    """
    bare = _with_missing_packages(replace(draft, needed=()), run)
    if _reproduces(bare, run):
        return bare
    with_versions = _with_missing_packages(bare.needing(drifting(bare)), run)
    fullest = with_versions
    if not _reproduces(with_versions, run):
        fullest = fullest.needing(_optional_packages(fullest, [*loaded(fullest), *fullest.involved]))
        fullest = fullest.needing(drifting(fullest))
    if not _reproduces(fullest, run):
        return with_versions

    def judge(names: frozenset[str], _questions_left: int) -> Answer:
        return "bad" if _reproduces(bare.needing(names), run) else "good"

    candidates = {name: frozenset([name]) for name in fullest.needed if name not in bare.needed}
    return bare.needing(smallest_bad_set(candidates, Oracle(judge)).moved)


def _reproduces(draft: Draft, run: RunDraft) -> bool:
    return run(draft).outcome == "reproduced"


def _with_missing_packages(draft: Draft, run: RunDraft) -> Draft:
    """Add each package that another imports without requiring it, as Keras does its backend."""
    while True:
        result = run(draft)
        missing = draft.missing_packages(result.reason)
        if result.outcome != "broken" or not missing:
            return draft
        draft = draft.needing(missing)


def _optional_packages(draft: Draft, loaded: Collection[str]) -> list[str]:
    """Return the loaded packages that nothing in the case would install, and that a case can name."""
    active = draft.active
    not_required = set(loaded) - active.closure(draft.roots)
    return [name for name in not_required if all(map(active.can_be_pinned, active.closure([name])))]
