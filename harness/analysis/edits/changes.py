"""One edited, added or removed statement, with both versions of its lines."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

from harness.analysis.edits.statements import Statement
from harness.core.location import Location


@dataclass(frozen=True, eq=False)
class Change:
    """A statement as each side has it. A removed one has no `new`, and `anchor` is then where it stood.

    An added one has no `old`.
    """

    old: Statement | None
    new: Statement | None
    anchor: Statement

    @cached_property
    def old_lines(self) -> dict[Location, str]:
        """What stood on each line of the new side that it changes. That is "" for an added line."""
        before = list(self.old.lines.values()) if self.old else []
        if self.new is None:
            return {self.anchor.location: " ".join(before)}
        after = self.new.lines
        gone = [text for text in before if text not in after.values()]
        edited = [number for number, text in after.items() if text not in before]
        if not edited:
            # It has only moved, or has only lost a line.
            return {self.anchor.location: " ".join(before)}
        if len(gone) != len(edited):
            # It was laid out anew, so a line without a close one is shown beside the whole statement.
            gone = [
                next(iter(get_close_matches(after[number], gone, n=1)), " ".join(before)) for number in edited
            ]
        locations = [replace(self.anchor.location, line=number) for number in edited]
        return dict(zip(locations, gone, strict=True))

    @property
    def location(self) -> Location:
        """The first line of the new side that it changes."""
        return next(iter(self.old_lines))

    def location_naming(self, value: str) -> Location:
        """Return the changed line that has the last name of a value, as in `box.width`, or the first."""
        for name in re.findall(r"[^\W\d]\w*", value)[-1:]:
            for location in self.old_lines:
                if self.new and name in re.findall(r"\w+", self.new.lines[location.line or 0]):
                    return location
        return self.location

    @property
    def is_only_indented(self) -> bool:
        """Whether the statement is the same, in other loops or branches than before."""
        old = self.old
        new = self.new
        return bool(old and new and old.tokens == new.tokens and old.nesting != new.nesting)

    @property
    def either(self) -> Statement:
        """The new version of the statement, or the old one if it was removed."""
        return self.new or self.old or self.anchor
