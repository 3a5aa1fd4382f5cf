"""Puts differences and warnings into the words of a finding. It runs nothing."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from harness.analysis.edits.changes import Change
from harness.comparison.values.large_values import Blocks, first_differing_items
from harness.comparison.values.leaves import BYTES, LINES, Leaf
from harness.comparison.values.locations import location_of_place
from harness.comparison.values.outcome import (
    COUNT_PATH,
    PRINTED_TEXT_PATH,
    Difference,
    PrintedTexts,
    ValueComparison,
)
from harness.comparison.values.pairing import Uncompared
from harness.comparison.values.recording import RecordedWarning, Recording
from harness.comparison.values.tolerance import Excerpt
from harness.comparison.values.written_files import REMOVED_MARK
from harness.core.location import Location
from harness.core.text import counted, shortened
from harness.formats.gate import ValuePair
from harness.formats.places import place_text
from harness.guest.watch.events import (
    DIGESTS,
    FORM,
    HANDED_OVER,
    LAYOUT,
    LEFT_AT_END,
    NAMELESS_LABEL,
    NUMBER,
    OPAQUE,
    PRINTED,
    RETURNED,
    STATISTIC,
    SUMS,
    TEXT,
    WRITTEN,
)
from harness.system.secrecy import Secrets

LONGEST_VALUE = 120
LONGEST_VALUE_ON_A_PAGE = 2000
# Of two long texts, this many characters are shown before the first that differs.
CHARACTERS_OF_CONTEXT = 30
LONGEST_WARNING = 240
MOST_WARNINGS = 3
_NOT_SHOWN = ", which is not shown since it may hold a secret"
# The classes of the warnings that announce a change.
_ANNOUNCEMENT = re.compile(r"\w*(Future|Deprecat)\w*")
_FATE_BY_ROLE = {
    PRINTED: "printed",
    WRITTEN: "written",
    HANDED_OVER: "passed on",
    RETURNED: "given to the test",
    LEFT_AT_END: "left at the end",
}


@dataclass(frozen=True)
class Wording:
    """The words for one program, whose first runs are `old` and `new`.

    Secrets are masked before a text is cut, since no mask would find a part of one.
    """

    old: Recording
    new: Recording
    secrets: Secrets
    has_read_a_secret: Callable[[], bool]

    def describe(self, difference: Difference) -> str:
        """Return a difference in words, without its place."""
        if difference.path == COUNT_PATH:
            return self._describe_counts(difference)
        is_nameless_and_steady = difference.label == NAMELESS_LABEL and difference.gap.is_steady
        if difference.printed_texts and (difference.path == PRINTED_TEXT_PATH or is_nameless_and_steady):
            return self._describe_print(difference.printed_texts)

        name = shortened(self.secrets.masked(difference.label + difference.path), LONGEST_VALUE)
        before = difference.old[0]
        after = difference.new[0]
        kinds = {before.kind, after.kind}
        if kinds in ({SUMS}, {DIGESTS}):
            return _describe_large_value(name, before, after)
        if BYTES in kinds:
            return f"{name} has other bytes"
        if self._may_hide_a_secret(difference):
            if difference.printed_texts:
                return self._describe_print(difference.printed_texts)
            return f"{name} has another text{_NOT_SHOWN}"
        if before.kind == LINES or (difference.gap.excerpt and "\n" in before.content.strip()):
            return self._describe_lines(name, difference.gap.excerpt)
        if kinds in ({NUMBER}, {STATISTIC}) and not difference.gap.is_steady:
            return self._describe_random_number(name, difference)
        return self._describe_leaves(name, before, after)

    def describe_as_a_consequence(self, result: Difference) -> str:
        """Return a result's difference in words, for a reader who has just been told of its origin."""
        if result.printed_texts:
            return self._describe_print(result.printed_texts)
        description = self.describe(result)
        if result.path == COUNT_PATH or result.old[0].kind == LINES:
            # These words already say what becomes of the value.
            return description
        return f"{_FATE_BY_ROLE[result.site.role]}: {description}"

    def side_by_side(self, difference: Difference, location: Location) -> ValuePair | None:
        """Return both sides' texts of a value, unless it has none or they may hold a secret."""
        leaves = (difference.old[0], difference.new[0])
        excerpt = difference.gap.excerpt
        label = difference.label + difference.path
        if difference.printed_texts:
            label = "what it prints"
            leaves = (Leaf(TEXT, difference.printed_texts.old), Leaf(TEXT, difference.printed_texts.new))
        elif difference.path == COUNT_PATH or self._may_hide_a_secret(difference):
            return None
        elif leaves[0].kind == LINES and excerpt:
            leaves = (Leaf(TEXT, excerpt.old or ""), Leaf(TEXT, excerpt.new or ""))
        if any(leaf.kind in (SUMS, DIGESTS, BYTES, LINES) for leaf in leaves):
            return None
        if self.secrets.would_show_through(f"{leaves[0].content} {leaves[1].content}"):
            return None
        return ValuePair(
            place=place_text(location),
            label=shortened(self.secrets.masked(label), LONGEST_VALUE),
            old=self._masked_text(leaves[0]).rstrip()[:LONGEST_VALUE_ON_A_PAGE],
            new=self._masked_text(leaves[1]).rstrip()[:LONGEST_VALUE_ON_A_PAGE],
        )

    def with_place_and_warnings(self, text: str, location: Location) -> str:
        """Return the text after its place, and before at most one warning that each side gave there."""
        line = location.whole_line()
        parts = [place_text(line), text]
        new_warnings = [warning for warning in self._new_warnings() if warning.location == line]
        if new_warnings:
            parts.append(f"(the new side warns there: {self._shown_warning(new_warnings[0])})")
        announcements = [
            warning
            for warning in self.old.warnings
            if warning.location == line and _ANNOUNCEMENT.fullmatch(warning.category)
        ]
        if announcements:
            parts.append(f"(the old side warned there: {self._shown_warning(announcements[0])})")
        return "  ".join(parts)

    def describe_warnings_elsewhere(self, locations: Collection[Location]) -> list[str]:
        """Return the first new warning at each of a few lines, other than those of the `locations`."""
        described_lines = {location.whole_line() for location in locations}
        first_warnings: dict[Location, RecordedWarning] = {}
        for warning in self._new_warnings():
            if warning.location not in described_lines:
                # The lines are in the order of their last warnings.
                first_warnings[warning.location] = first_warnings.pop(warning.location, warning)
        return [
            f"{place_text(warning.location)}  the new side warns: {self._shown_warning(warning)}"
            for warning in list(first_warnings.values())[:MOST_WARNINGS]
        ]

    def lines_that_newly_warn(self) -> list[Location]:
        return list(dict.fromkeys(warning.location for warning in self._new_warnings()))

    def _new_warnings(self) -> list[RecordedWarning]:
        """Return the warnings of a class that the old side lacks on that line. A release may reword one."""
        known = {(warning.location, warning.category) for warning in self.old.warnings}
        return [warning for warning in self.new.warnings if (warning.location, warning.category) not in known]

    def _shown_warning(self, warning: RecordedWarning) -> str:
        return shortened(self.secrets.masked(warning.text), LONGEST_WARNING)

    def _may_hide_a_secret(self, difference: Difference) -> bool:
        """Return whether a text that was not printed may hold a secret in a form such as Base64."""
        before = difference.old[0]
        after = difference.new[0]
        is_a_text = not {before.kind, after.kind}.isdisjoint((TEXT, OPAQUE, LINES))
        was_printed = difference.site.role == PRINTED and before.kind == LINES
        return is_a_text and not was_printed and self.has_read_a_secret()

    def _describe_counts(self, difference: Difference) -> str:
        old_count = difference.old[0].content
        new_count = difference.new[0].content
        if difference.site.role == WRITTEN:
            return _describe_presence(self.secrets.masked(difference.site.file), was_present=old_count > 0)
        old_times = counted(old_count, "time")
        new_times = counted(new_count, "time")
        if difference.site.role == PRINTED:
            return f"it printed {old_times}, and now prints {new_times}"
        return f"it made this call {old_times}, and now makes it {new_times}"

    def _describe_print(self, texts: PrintedTexts) -> str:
        if self.secrets.would_show_through(f"{texts.old} {texts.new}"):
            return f"it prints another text{_NOT_SHOWN}"
        old_text, new_text = self._shown_pair(Leaf(TEXT, texts.old), Leaf(TEXT, texts.new))
        return f"it printed {old_text}, and now prints {new_text}"

    def _describe_lines(self, name: str, excerpt: Excerpt | None) -> str:
        if excerpt is None or (excerpt.old is None and excerpt.new is None):
            return f"{name} has another text"
        old_line, new_line = self._shown_pair(Leaf(TEXT, excerpt.old or ""), Leaf(TEXT, excerpt.new or ""))
        if excerpt.old is None:
            return self._unless_secret(name, f"now has the line {new_line}")
        if excerpt.new is None:
            return self._unless_secret(name, f"no longer has the line {old_line}")
        return self._unless_secret(name, f"had {old_line}, and now has {new_line}")

    def _describe_random_number(self, name: str, difference: Difference) -> str:
        old_range = _shown_range(difference.old)
        new_range = _shown_range(difference.new)
        change = f"was {old_range} in {len(difference.old)} runs, and is now {new_range}"
        return self._unless_secret(name, change)

    def _describe_leaves(self, name: str, before: Leaf, after: Leaf) -> str:
        old_text, new_text = self._shown_pair(before, after)
        old_verb = "had" if before.kind == LAYOUT else "was"
        new_verb = "now has" if after.kind == LAYOUT else "is now"
        return self._unless_secret(name, f"{old_verb} {old_text}, and {new_verb} {new_text}")

    def _unless_secret(self, name: str, change: str) -> str:
        if self.secrets.would_show_through(change):
            return f"{name} has another value{_NOT_SHOWN}"
        return f"{name} {self.secrets.masked(change)}"

    def _shown_pair(self, before: Leaf, after: Leaf) -> tuple[str, str]:
        """Return two leaves as a message shows them. Long ones start near where they part."""
        old_text = self._masked_text(before)
        new_text = self._masked_text(after)
        start = 0
        if max(len(old_text), len(new_text)) > LONGEST_VALUE:
            start = max(_first_differing_index(old_text, new_text) - CHARACTERS_OF_CONTEXT, 0)
        return _shown_from(start, old_text, before.kind), _shown_from(start, new_text, after.kind)

    def _masked_text(self, leaf: Leaf) -> str:
        if leaf.kind in (NUMBER, STATISTIC):
            return _shown_number(leaf.content)
        return self.secrets.masked(str(leaf.content)).replace("\t", "\\t")


def describe_agreement(comparison: ValueComparison) -> str:
    """Return how many values are the same on both sides, and how many are random."""
    if comparison.value_count == 0:
        return "it runs on both sides, and has no value to compare"
    exact_count = comparison.value_count - comparison.random_value_count
    verb = "is" if exact_count == 1 else "are"
    text = f"{counted(exact_count, 'value')} {verb} the same"
    if comparison.random_value_count:
        random_values = counted(comparison.random_value_count, "random value")
        text += f"; {random_values} could be compared only by shape and spread"
    return text


def describe_change(change: Change, place: Location, reached: Location) -> str:
    """Return the words for an edited line from which the difference at another line may flow."""
    if change.new is None:
        action = "a statement was removed here"
    else:
        action = "this line was edited" if change.old else "this line was added"
    return f"{place_text(place)}  {action}, and may lead to {place_text(reached.whole_line())}"


def describe_uncompared(uncompared: Sequence[Uncompared]) -> list[str]:
    """Return a line for each side that has results which found no partner across an edit."""
    lines = []
    for is_old, code in ((True, "old"), (False, "new")):
        sites = [result.site for result in uncompared if result.is_old == is_old]
        places = [
            site.file if site.role == WRITTEN else place_text(location_of_place(site.place)) for site in sites
        ]
        if places:
            listed = shortened(", ".join(dict.fromkeys(places)), 2 * LONGEST_VALUE)
            lines.append(f"not compared, as only the {code} code has it: {listed}")
    return lines


def _describe_large_value(name: str, before: Leaf, after: Leaf) -> str:
    old_blocks = Blocks(*before.content)
    new_blocks = Blocks(*after.content)
    items = first_differing_items(old_blocks, new_blocks, are_digests=before.kind == DIGESTS)
    # The last word of the leaf's path only says what is summed up, such as `numbers`.
    value_name, _, _ = name.rpartition(" ")
    return f"{value_name} has other values, first among its items {items[0]:,} to {items[-1]:,}"


def _describe_presence(file: str, *, was_present: bool) -> str:
    """Return the words for a file that only one side writes, or only one side removes."""
    action = "removed" if file.endswith(REMOVED_MARK) else "written"
    name = file.removesuffix(REMOVED_MARK)
    if was_present:
        return f"{name} is no longer {action}"
    return f"{name} is {action} only now"


def _first_differing_index(old_text: str, new_text: str) -> int:
    """Return where two texts part, or 0 if one only goes on after the other."""
    for index, (old_character, new_character) in enumerate(zip(old_text, new_text, strict=False)):
        if old_character != new_character:
            return index
    return 0


def _shown_from(start: int, text: str, kind: str) -> str:
    """Return a leaf's text from `start` on, shortened, and in quotes if it is the program's own text."""
    shown = shortened(text[start:], LONGEST_VALUE)
    if start > 0:
        shown = f"...{shown}"
    if kind in (NUMBER, STATISTIC, LAYOUT, FORM):
        return shown
    return f"'{shown}'"


def _shown_number(number: float | None) -> str:
    if isinstance(number, float):
        return repr(float(f"{number:.8g}"))
    return repr(number)


def _shown_range(leaves: Sequence[Leaf]) -> str:
    numbers = sorted(leaf.content for leaf in leaves if leaf.content is not None)
    if not numbers:
        return "None"
    lowest = f"{numbers[0]:.4g}"
    highest = f"{numbers[-1]:.4g}"
    if lowest == highest:
        return lowest
    return f"{lowest} to {highest}"
