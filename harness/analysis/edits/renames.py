"""Finds the variables of a scope that an edit has renamed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from harness.analysis.edits.statements import NAME_MARK, CodeScope, Statement, likeness

# Two assignments to names that only one side has need this likeness, if nothing else links the names.
LIKENESS_OF_AN_ASSIGNMENT = 0.3
_ANY_NAME = "?"


def renames_in(old: CodeScope, new: CodeScope, outer: Mapping[str, str]) -> dict[str, str]:
    """Return the new name of each renamed variable that the scope sees. `outer` are those around it."""
    inherited = {name: outer[name] for name in outer.keys() - old.variables}
    gone = old.variables - new.variables
    come = new.variables - old.variables
    if not gone or not come:
        return inherited

    old_mask = inherited | dict.fromkeys(gone, _ANY_NAME)
    new_mask = dict.fromkeys(come, _ANY_NAME)
    matcher = SequenceMatcher(
        a=[statement.renamed_tokens(old_mask) for statement in old.statements],
        b=[statement.renamed_tokens(new_mask) for statement in new.statements],
    )
    votes: Counter[tuple[str, str]] = Counter()
    guesses: list[tuple[str, str]] = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        before = old.statements[old_start:old_end]
        after = new.statements[new_start:new_end]
        if tag == "equal":
            for old_statement, new_statement in zip(before, after, strict=True):
                votes.update(_names_in_the_same_places(old_statement, new_statement))
        else:
            guesses += _alike_assignments(before, after)

    renames: dict[str, str] = {}
    for old_name, new_name in [*(names for names, _ in votes.most_common()), *guesses]:
        if old_name in gone and new_name in come and old_name not in renames:
            renames[old_name] = new_name
            come = come - {new_name}
    return inherited | renames


def _names_in_the_same_places(old: Statement, new: Statement) -> Iterator[tuple[str, str]]:
    for before, after in zip(old.tokens, new.tokens, strict=True):
        if before != after:
            yield before.removeprefix(NAME_MARK), after.removeprefix(NAME_MARK)


def _alike_assignments(old: list[Statement], new: list[Statement]) -> Iterator[tuple[str, str]]:
    """Yield the names that similar statements assign. The last go first, as a statement may be split."""
    for before in reversed(old):
        new_words: frozenset[str] = frozenset().union(*(statement.words for statement in new))
        if before.assigned and likeness(before.words, before.words & new_words) >= LIKENESS_OF_AN_ASSIGNMENT:
            yield from ((before.assigned[0], after.assigned[0]) for after in reversed(new) if after.assigned)
