"""Finds for each statement that ran on the old side the one that an edit has made of it."""

from collections.abc import Iterable

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.going_on.stepping import location_of_statement
from harness.guest.watch.step_events import StatementId


class StatementPairs:
    """The old side's statements by the new side's, and those of them that the edit has left as they were."""

    def __init__(self, old_statements: Iterable[StatementId], edit: SourceEdit) -> None:
        self.old_of: dict[StatementId, StatementId] = {}
        self.unedited: set[StatementId] = set()
        for old in old_statements:
            location = location_of_statement(old)
            if edit and edit.old.has(location.path):
                self._pair_across(old, edit)
            else:
                self.old_of[old] = old
                self.unedited.add(old)

    def _pair_across(self, old: StatementId, edit: SourceEdit) -> None:
        location = location_of_statement(old)
        moved = edit.new_location(location)
        statement = edit.old.statement_at(location)
        partner = edit.partner(statement) if statement else None
        if statement is None or partner is None or moved is None or moved.line is None:
            return
        self.old_of[StatementId(str(moved.path), moved.cell, moved.line, old.ordinal)] = old
        if edit.says_the_same(statement, partner):
            self.unedited.add(old)
