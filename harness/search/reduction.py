"""Finds the smallest script that an oracle still calls bad.

Reducers that work on lines or bytes need thousands of runs, and a run that imports a framework takes seconds.
So this edits the syntax tree, and runs nothing that cannot compile or that uses a name it has lost.
"""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from harness.search.literal_values import Literals, scripts_with_literals
from harness.search.oracle import Oracle
from harness.search.slicing import slices_for
from harness.search.syntax_edits import Strategy, coarse_strategies, fine_strategies
from harness.search.syntax_trees import edited_source, statements_in

# A longer line counts as several, since one line of everything is no easier to read.
LONGEST_LINE = 110


def reductions(
    script: str, failing_lines: Sequence[int], oracle: Oracle[str], literals: Literals
) -> Iterator[str]:
    """Yield ever smaller bad scripts, so that the caller has the best one whenever it stops."""
    reducer = _Reducer(script, oracle)
    for candidate in _slices(script, failing_lines, literals):
        if reducer.accepts(candidate):
            yield candidate
            break
    while True:
        before = reducer.best
        for strategy in coarse_strategies(_parse(before)):
            yield from reducer.apply(strategy)
        if reducer.best == before:
            for strategy in fine_strategies():
                yield from reducer.apply(strategy)
        if reducer.best == before:
            return


def _slices(script: str, failing_lines: Sequence[int], literals: Literals) -> Iterator[str]:
    """Yield the scripts that have only what the failing lines need. One of them saves most other runs."""
    if failing_lines:
        yield from scripts_with_literals(script, failing_lines, literals)
    tree = _parse(script)
    for edit in slices_for(failing_lines, tree):
        yield edited_source(tree, edit)


@dataclass
class _Reducer:
    """The smallest bad script so far, and the steps that improve on it."""

    best: str
    oracle: Oracle[str]

    def accepts(self, candidate: str) -> bool:
        """Make the candidate the best script if it is smaller and still bad, and return whether it was."""
        if not _compiles(candidate) or _size(candidate) >= _size(self.best):
            return False
        if self.oracle.ask(candidate) != "bad":
            return False
        self.best = candidate
        return True

    def apply(self, strategy: Strategy) -> Iterator[str]:
        """Yield each better script that the strategy leads to. After one, go on where it was found."""
        rejected = 0
        while True:
            tree = _parse(self.best)
            for edit in islice(strategy(tree), rejected, None):
                if self.accepts(edited_source(tree, edit)):
                    yield self.best
                    break
                rejected += 1
            else:
                return


class _ScriptSize(NamedTuple):
    """The size of a script. Blocks count first, since a function moved to its call may take more lines."""

    blocks: int
    lines: int
    characters: int


def _size(script: str) -> _ScriptSize:
    tree = _parse(script)
    text = ast.unparse(tree)
    blocks = [statement for statement in statements_in(tree) if hasattr(statement, "body")]
    lines = sum(1 + 2 * (len(line) // LONGEST_LINE) for line in text.splitlines() if line)
    return _ScriptSize(len(blocks), lines, len(text))


def _compiles(script: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(script, "candidate", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True


def _parse(script: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(script)
