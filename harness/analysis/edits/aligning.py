"""Pairs the statements of two sources: by their text, and else by what they assign, print or return."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.analysis.edits.matching import likeliest_pairs
from harness.analysis.edits.renames import renames_in
from harness.analysis.edits.statements import ASSIGNS, PRINTS, CodeScope, Statement, likeness

# Statements with one purpose need this likeness, if their places do not link them.
LEAST_LIKENESS = 0.5
# Of several prints in one place, two need this much.
LEAST_LIKENESS_IN_PLACE = 0.2


class Hunk(NamedTuple):
    """The statements that stand in one place on each side, between others that are the same."""

    old: list[Statement]
    new: list[Statement]
    # The new side's statement after that place, or before it at the end of a scope.
    neighbour: Statement | None


class Alignment:
    """The pairs of statements, given the pairs of their scopes."""

    def __init__(
        self, old: Sequence[CodeScope], new: Sequence[CodeScope], scopes: Mapping[CodeScope, CodeScope]
    ) -> None:
        self.partners: dict[Statement, Statement] = {}
        # The new statements that stand where their partners did, and say the same but for renamed variables.
        self.in_place: set[Statement] = set()
        self.hunks: list[Hunk] = []
        # For each old scope, the new names of the variables that it sees.
        self.renames: dict[CodeScope, dict[str, str]] = defaultdict(dict)
        self._taken: set[Statement] = set()

        by_place = {(scope.path, scope.name): scope for scope in old}
        renamed_definitions = {
            before.own_name: after.own_name
            for before, after in scopes.items()
            if before.own_name != after.own_name
        }
        # A scope comes after the one around it.
        for scope in old:
            outer = self.renames[by_place[scope.path, scope.name.rpartition(".")[0]]]
            self.renames[scope] = renamed_definitions | outer
            if scope in scopes:
                self.renames[scope] = renamed_definitions | renames_in(scope, scopes[scope], outer)
                self._align(scope, scopes[scope])
        self._pair_wherever(
            [statement for scope in old for statement in scope.statements],
            [statement for scope in new for statement in scope.statements],
        )

    def says_the_same(self, old: Statement, new: Statement) -> bool:
        """Return whether two statements are the same, but for renamed variables."""
        return self._tokens(old) == new.tokens

    def _align(self, old: CodeScope, new: CodeScope) -> None:
        matcher = SequenceMatcher(
            a=[self._tokens(statement) for statement in old.statements],
            b=[statement.tokens for statement in new.statements],
        )
        hunks = []
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            before = old.statements[old_start:old_end]
            after = new.statements[new_start:new_end]
            if tag == "equal":
                self._pair(dict(zip(before, after, strict=True)))
                self.in_place.update(
                    now for was, now in zip(before, after, strict=True) if was.nesting == now.nesting
                )
            else:
                neighbours = new.statements[new_end : new_end + 1] or new.statements[-1:]
                hunks.append(Hunk(before, after, next(iter(neighbours), None)))
        self._pair_equal(old.statements, new.statements)
        for hunk in hunks:
            self._pair_in_place(hunk)
        self._pair_alike(old.statements, new.statements, LEAST_LIKENESS)
        for hunk in hunks:
            self._pair_by_kind(hunk)
        self.hunks += hunks

    def _pair_in_place(self, hunk: Hunk) -> None:
        """Pair the statements of one place that have one purpose."""
        by_purpose: dict[tuple[str, str], Hunk] = defaultdict(lambda: Hunk([], [], None))
        for statement in self._free(hunk.old):
            by_purpose[self._purpose(statement)].old.append(statement)
        for statement in self._free(hunk.new):
            by_purpose[self._purpose(statement)].new.append(statement)
        for (action, _), group in by_purpose.items():
            if action == PRINTS:
                self._pair_alike(group.old, group.new, LEAST_LIKENESS_IN_PLACE)
            before = self._free(group.old)
            after = self._free(group.new)
            if action == ASSIGNS or len(before) == len(after):
                # Where a statement was split, its last part gives the value.
                self._pair(dict(zip(reversed(before), reversed(after), strict=False)))
            elif action != PRINTS:
                self._pair_alike(before, after, 0)

    def _pair_by_kind(self, hunk: Hunk) -> None:
        """Pair what is left in one place if it is alike, as the calls of `fit_generator` and `fit` are."""

        def kind(statement: Statement) -> Hashable:
            return type(statement.node).__name__, statement.purpose({})[0]

        old = [statement for statement in self._free(hunk.old) if not statement.assigned]
        self._pair(likeliest_pairs(old, self._free(hunk.new), kind, _words, _likeness, LEAST_LIKENESS))
        old = self._free(hunk.old)
        new = self._free(hunk.new)
        if len(old) == len(new) == 1 and kind(old[0]) == kind(new[0]):
            self._pair({old[0]: new[0]})

    def _pair_wherever(self, old: Sequence[Statement], new: Sequence[Statement]) -> None:
        """Pair the statements that have moved to another scope, as into a new `main` function."""
        self._pair_equal(old, new)
        self._pair_alike(old, new, LEAST_LIKENESS)

    def _pair_equal(self, old: Sequence[Statement], new: Sequence[Statement]) -> None:
        def nearness(before: Statement, after: Statement) -> float:
            return 1 if before.scope.path == after.scope.path else 0

        self._pair(likeliest_pairs(self._free(old), self._free(new), self._tokens, _words, nearness, 0))

    def _pair_alike(self, old: Sequence[Statement], new: Sequence[Statement], least: float) -> None:
        self._pair(likeliest_pairs(self._free(old), self._free(new), self._purpose, _words, _likeness, least))

    def _pair(self, pairs: Mapping[Statement, Statement]) -> None:
        self.partners.update(pairs)
        self._taken.update(pairs.values())

    def _free(self, statements: Sequence[Statement]) -> list[Statement]:
        """Return those of these statements, of either side, that have no partner yet."""
        return [found for found in statements if found not in self.partners and found not in self._taken]

    def _tokens(self, statement: Statement) -> tuple[str, ...]:
        """Return the tokens of a statement of either side, with the new side's names."""
        return statement.renamed_tokens(self.renames[statement.scope])

    def _purpose(self, statement: Statement) -> tuple[str, str]:
        return statement.purpose(self.renames[statement.scope])


def _words(statement: Statement) -> frozenset[str]:
    return statement.words


def _likeness(old: Statement, new: Statement) -> float:
    return likeness(old.words, new.words)
