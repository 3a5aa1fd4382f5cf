"""What comparing the values of two sides gives, and how many runs make a difference stand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.analysis.edits.edit import NO_EDIT, SourceEdit
from harness.comparison.values.leaves import Leaf
from harness.comparison.values.pairing import Uncompared
from harness.comparison.values.tolerance import Gap
from harness.core.location import Location
from harness.guest.watch.events import ASSIGNED, FIRST_THOROUGH_SHIFT, HANDED_OVER, Site

# How many runs of each side confirm a difference. A coin sets 7 runs apart from 7 others once in 8,192 times.
RUNS_WITHOUT_CHANCE = 3
RUNS_FOR_A_STEADY_VALUE = 5
RUNS_FOR_A_RANDOM_VALUE = 7
RUNS_FOR_A_NARROW_GAP = 10
# Where the first runs left assigned values out, two thorough ones show where the sides part.
RUNS_FOR_ALL_ASSIGNED_VALUES = FIRST_THOROUGH_SHIFT + 2

# The paths of what is no part of a value: how often a site ran, and the text that a print made.
COUNT_PATH = "<count>"
PRINTED_TEXT_PATH = "<text>"


class PrintedTexts(NamedTuple):
    """The texts that one print made in the first run of each side."""

    old: str
    new: str


@dataclass(frozen=True)
class Difference:
    """One leaf of one value that differs between the sides."""

    site: Site
    # Which execution of the site it is in, from 0.
    execution_index: int
    # The name of the value, and the path from the value to the leaf.
    label: str
    path: str
    # The leaf of each run.
    old: Sequence[Leaf]
    new: Sequence[Leaf]
    gap: Gap
    # It stands once each side has run this often.
    runs_needed: int = RUNS_WITHOUT_CHANCE
    # Whether it is rounded away, is never saved, or follows how often a library calls the team's function.
    is_harmless: bool = False
    # For a print whose texts differ too.
    printed_texts: PrintedTexts | None = None
    # For an assigned value: whether it went into a result that could not be compared.
    stands_for_a_result: bool = False

    @property
    def is_in_a_result(self) -> bool:
        is_a_result = self.site.role != ASSIGNED or self.stands_for_a_result
        return is_a_result and not self.gap.is_only_in_form and not self.is_harmless

    @property
    def blocks(self) -> bool:
        return self.is_in_a_result and not self.gap.doubt


@dataclass
class ValueComparison:
    """The outcome of comparing all values of the two sides' runs."""

    # They are in the order in which the new side met them.
    differences: list[Difference] = field(default_factory=list)
    # How many runs of the new side were compared.
    run_count: int = 0
    # How many values were compared, and how many of those are random.
    value_count: int = 0
    random_value_count: int = 0
    # By the site of a file, the line that wrote it.
    writing_lines: dict[str, Location] = field(default_factory=dict)
    # The sites of both sides, at the new side's places, and the keys of those with data that is the same.
    sites: dict[str, Site] = field(default_factory=dict)
    equal_sites: set[str] = field(default_factory=set)
    # The edit between the sides, and the results that found no partner across it.
    edit: SourceEdit = NO_EDIT
    uncompared: Sequence[Uncompared] = ()
    # What `digests.py` makes of the differences that stand.
    digests: Sequence[str] = ()

    @property
    def pairs_no_result(self) -> bool:
        """Whether results of the old side are gone, and none of their kind was compared."""
        lost_roles = {site.role for site, is_old in self.uncompared if is_old}
        compared = [*self.equal_sites, *(difference.site.key for difference in self.differences)]
        compared_roles = {self.sites[key].role for key in compared} - {ASSIGNED}
        if lost_roles - {HANDED_OVER}:
            # What is passed to a library is mostly settings and inputs.
            compared_roles.discard(HANDED_OVER)
        return bool(lost_roles) and not compared_roles

    def confirms(self, difference: Difference) -> bool:
        """Return whether enough runs were compared for this difference to stand."""
        return difference.runs_needed <= self.run_count
