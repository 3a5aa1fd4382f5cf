"""The smallest script that an oracle still calls bad. Pure.

Reducers that work on lines or bytes need thousands of runs, and a run that imports a framework takes seconds.
So this edits the syntax tree, and runs nothing that cannot compile or that uses a name it has lost.
"""

import ast
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from harness.search.literal_values import Sources, with_literals
from harness.search.oracle import Oracle
from harness.search.syntax_edits import Edits, edited, finer_ways, ways, what_lines_need

# One line of everything is no easier to read.
LONGEST_LINE = 110


def reductions(
    script: str, failing_lines: Sequence[int], oracle: Oracle[str], sources: Sources
) -> Iterator[str]:
    """Ever smaller scripts, so that the caller has the best one whenever it stops."""
    best = script

    def improved(way: Edits) -> Iterator[str]:
        nonlocal best
        tried = 0
        while True:
            tree = _parsed(best)
            for edit in islice(way(tree), tried, None):
                if _is_smaller(candidate := edited(tree, edit), best) and oracle.ask(candidate) == "bad":
                    yield (best := candidate)
                    break
                tried += 1
            else:
                return

    whole = _parsed(script)
    sliced = (edited(whole, edit) for edit in what_lines_need(failing_lines, whole))
    for candidate in chain(with_literals(script, failing_lines, sources) if failing_lines else (), sliced):
        if _is_smaller(candidate, best) and oracle.ask(candidate) == "bad":
            yield (best := candidate)
            break
    while True:
        before = best
        for way in ways(_parsed(best)):
            yield from improved(way)
        for way in finer_ways() if best == before else ():
            yield from improved(way)
        if best == before:
            return


def _is_smaller(candidate: str, best: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(candidate, "candidate", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return _size(candidate) < _size(best)


def _size(script: str) -> tuple[int, int, int]:
    """A function that is moved to its call may first take more lines. A long line counts as several."""
    tree = _parsed(script)
    text = ast.unparse(tree)
    nested = sum(hasattr(node, "body") and isinstance(node, ast.stmt) for node in ast.walk(tree))
    return nested, sum(1 + 2 * (len(line) // LONGEST_LINE) for line in text.splitlines() if line), len(text)


def _parsed(script: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(script)
