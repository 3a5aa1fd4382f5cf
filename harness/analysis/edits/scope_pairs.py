"""Finds for each old module, class and function the new one, also in another file or under another name."""

from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path

from harness.analysis.edits.matching import likeliest_pairs
from harness.analysis.edits.statements import CodeScope, likeness

# A scope that has moved needs this likeness, and one that has another name too needs more.
LIKENESS_OF_A_MOVE = 0.25
LIKENESS_OF_A_RENAME = 0.55
LIKENESS_OF_A_RENAMED_FILE = 0.4


def pair_scopes(
    old: Sequence[CodeScope], new: Sequence[CodeScope], shared: Collection[Path]
) -> dict[CodeScope, CodeScope]:
    """Return the partner of each old scope that has one.

    The files in `shared` are on both sides, so a name alone does not show that code has moved there.
    """
    by_place = {(scope.path, scope.name): scope for scope in new}
    pairs = {scope: by_place[scope.path, scope.name] for scope in old if (scope.path, scope.name) in by_place}

    def pair_the_rest(trait: Callable[[CodeScope], Hashable], least: float) -> None:
        taken = set(pairs.values())

        def score(before: CodeScope, after: CodeScope) -> float:
            # Its variables may have been renamed with it.
            alike = max(
                likeness(before.words, after.words),
                likeness(before.words - before.variables, after.words - after.variables),
            )
            if after.path in shared and alike < LIKENESS_OF_A_MOVE:
                return -1
            return alike

        old_rest = [scope for scope in old if scope not in pairs]
        new_rest = [scope for scope in new if scope not in taken]
        pairs.update(likeliest_pairs(old_rest, new_rest, trait, lambda scope: scope.words, score, least))

    pair_the_rest(lambda scope: scope.name or scope.path.name, 0)
    pair_the_rest(lambda scope: scope.own_name, LIKENESS_OF_A_MOVE)
    pair_the_rest(lambda scope: bool(scope.name), LIKENESS_OF_A_RENAME)
    # A short script has few words, and an edit changes a large share of them.
    pair_the_rest(lambda scope: scope if scope.name else None, LIKENESS_OF_A_RENAMED_FILE)
    return pairs
