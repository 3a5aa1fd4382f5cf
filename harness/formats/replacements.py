"""A replacement for a library's name or keyword, as gate.json stores it."""

from typing import Literal

from pydantic import BaseModel

# Why it was tried: the old side has both names for one object, the keyword does nothing there, the library
# names it, or it is only spelled alike.
Basis = Literal["same-object", "signature", "library", "guess"]
# What came of it on the new side. The first three are fit to be followed, the best first.
ReplacementOutcome = Literal[
    "same-values", "passes", "exists", "differs", "other-arguments", "fails", "not-tried"
]
WORKING = ("same-values", "passes", "exists")


class Replacement(BaseModel, frozen=True, defer_build=True):
    """What may take the place of a dotted `name`, or of a `keyword` in a call of it.

    `new` is a dotted name, a literal, a keyword such as `rate=` or `loss='log'`, or "" to drop the keyword.
    `before` and `after` spell the two as the team's code would. `detail` is the difference or the error.
    `hint` is the library's sentence, which is `said_by` a release between the sides if neither had one.
    """

    name: str
    keyword: str = ""
    new: str = ""
    before: str = ""
    after: str = ""
    basis: Basis
    outcome: ReplacementOutcome
    detail: str = ""
    hint: str = ""
    said_by: str | None = None
    # Whether the old side builds the same object with the keyword as without it.
    was_ignored: bool = False

    @property
    def works(self) -> bool:
        return self.outcome in WORKING
