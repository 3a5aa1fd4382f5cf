"""Differences and warnings as the lines of a finding. Pure."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from harness.core.text import counted, shortened
from harness.guest.watch.events import (
    DIGESTS,
    FORM,
    LAYOUT,
    NAMELESS_LABEL,
    NUMBER,
    OPAQUE,
    PRINTED,
    STATISTIC,
    SUMS,
    TEXT,
    WRITTEN,
    Site,
)
from harness.probes.scripts.differences import COUNT, PRINTED_TEXT, Comparison, Difference
from harness.probes.scripts.leaves import BYTES, LINES, Leaf, block_apart
from harness.probes.scripts.recording import Recording
from harness.probes.scripts.written_files import REMOVED
from harness.system.secrecy import Secrets

LONGEST_VALUE, MOST_WARNINGS = 120, 3
NOT_SHOWN = ", which is not shown since it may hold a secret"
_ANNOUNCES = re.compile(r"\w*(Future|Deprecat)\w*:")


@dataclass(frozen=True)
class Wording:
    """Secrets are masked before a text is cut."""

    old: Recording
    new: Recording
    secrets: Secrets
    has_read_a_secret: Callable[[], bool]

    def difference(self, one: Difference) -> str:
        """Return a difference in words, without its place."""
        before, after = one.old[0], one.new[0]
        if one.path == COUNT:
            return _counts(one.site, before[1], after[1], self.secrets.masked(one.site.file))
        if one.texts and (one.path == PRINTED_TEXT or (one.label == NAMELESS_LABEL and one.gap.steady)):
            return self.printed(*one.texts)
        name = shortened(self.secrets.masked(one.label + one.path), LONGEST_VALUE)
        if before[0] == after[0] and before[0] in (SUMS, DIGESTS):
            items = block_apart(before, after)
            name = name.rpartition(" ")[0]
            return f"{name} has other values, first among its items {items[0]:,} to {items[-1]:,}"
        if BYTES in (before[0], after[0]):
            return f"{name} has other bytes"
        is_a_text = not {before[0], after[0]}.isdisjoint((TEXT, OPAQUE, LINES))
        was_printed = one.site.role == PRINTED and before[0] == LINES
        if is_a_text and not was_printed and self.has_read_a_secret():
            # A secret may be in it in any form, such as Base64, which no mask would find.
            return self.printed(*one.texts) if one.texts else f"{name} has another text{NOT_SHOWN}"
        if before[0] == LINES or (one.gap.excerpt and "\n" in before[1].strip()):
            return self._of_lines(name, one)
        if not one.gap.steady and before[0] == after[0] and before[0] in (NUMBER, STATISTIC):
            was, now = _spread(one.old), _spread(one.new)
            return self._unless_secret(name, f"was {was} in {len(one.old)} runs, and is now {now}")
        was, now = self._both(before, after)
        return self._unless_secret(
            name,
            f"{'had' if before[0] == LAYOUT else 'was'} {was}, and "
            + (f"now has {now}" if after[0] == LAYOUT else f"is now {now}"),
        )

    def printed(self, before: Leaf, after: Leaf) -> str:
        was, now = self._both(before, after)
        if self.secrets.would_show_through(f"{before[1]} {after[1]}"):
            return f"it prints another text{NOT_SHOWN}"
        return f"it printed {was}, and now prints {now}"

    def _of_lines(self, name: str, difference: Difference) -> str:
        excerpt = difference.gap.excerpt
        if excerpt is None or (excerpt.old is None and excerpt.new is None):
            return f"{name} has another text"
        was, now = self._both([TEXT, excerpt.old or ""], [TEXT, excerpt.new or ""])
        if excerpt.old is None:
            return self._unless_secret(name, f"now has the line {now}")
        if excerpt.new is None:
            return self._unless_secret(name, f"no longer has the line {was}")
        return self._unless_secret(name, f"had {was}, and now has {now}")

    def _unless_secret(self, name: str, said: str) -> str:
        if self.secrets.would_show_through(said):
            return f"{name} has another value{NOT_SHOWN}"
        return f"{name} {self.secrets.masked(said)}"

    def line(self, place: str, said: str, sources: Collection[str] = ()) -> str:
        """With the warnings there. An announcement may be at one of the `sources` of its values."""
        new = [f"the new side warns there: {self._text(said)}" for at, said in self._new() if at == place]
        old = [
            f"the old side warned {'there' if at == place else f'at {at}'}: {self._text(said)}"
            for at, said in sorted(self.old.warnings, key=lambda one: one[0] != place)
            if _ANNOUNCES.match(said) and (at == place or at in sources)
        ]
        return f"{place}  {said}" + "".join(f"  ({one})" for one in (*new[:1], *old[:1]))

    def other_warnings(self, told: Collection[str]) -> list[str]:
        others = {at: said for at, said in reversed(self._new()) if at not in told}
        lines = [f"{at}  the new side warns: {self._text(said)}" for at, said in reversed(others.items())]
        return lines[:MOST_WARNINGS]

    def _new(self) -> list[tuple[str, str]]:
        """A release may put a warning in other words."""
        before = {(at, said.partition(":")[0]) for at, said in self.old.warnings}
        return [(at, said) for at, said in self.new.warnings if (at, said.partition(":")[0]) not in before]

    def _text(self, warning: str) -> str:
        return shortened(self.secrets.masked(warning.partition(": ")[2]), 240)

    def _both(self, before: Leaf, after: Leaf) -> list[str]:
        """Long ones from near where they part."""
        texts = [
            _number(content) if kind in (NUMBER, STATISTIC) else self.secrets.masked(str(content))
            for kind, content in (before, after)
        ]
        texts = [text.replace("\t", "\\t") for text in texts]
        same = next((at for at, pair in enumerate(zip(*texts, strict=False)) if len(set(pair)) > 1), 0)
        start = max(same - 30, 0) if max(map(len, texts)) > LONGEST_VALUE else 0
        cut = ["..." * bool(start) + shortened(text[start:], LONGEST_VALUE) for text in texts]
        plain = (NUMBER, STATISTIC, LAYOUT, FORM)
        return [
            text if kind in plain else f"'{text}'"
            for text, (kind, _) in zip(cut, (before, after), strict=True)
        ]


def agreement(comparison: Comparison) -> str:
    if not comparison.values:
        return "it runs on both sides, and has no value to compare"
    exact, random = comparison.values - comparison.random, comparison.random
    said = f"{counted(exact, 'value')} {'is' if exact == 1 else 'are'} the same"
    return said + f"; {counted(random, 'random value')} could be compared only by shape and spread" * bool(
        random
    )


def _counts(site: Site, before: int, after: int, file: str) -> str:
    if site.role == WRITTEN and file.endswith(REMOVED):
        return f"{file.removesuffix(REMOVED)} is {'no longer removed' if before else 'removed only now'}"
    if site.role == WRITTEN:
        return f"{file} is no longer written" if before else f"{file} is written only now"
    if site.role == PRINTED:
        return f"it printed {counted(before, 'time')}, and now prints {counted(after, 'time')}"
    return f"it made this call {counted(before, 'time')}, and now makes it {counted(after, 'time')}"


def _number(number: float | None) -> str:
    return repr(float(f"{number:.8g}") if isinstance(number, float) else number)


def _spread(leaves: Sequence[Leaf]) -> str:
    numbers = sorted(content for _, content in leaves if content is not None)
    ends = [f"{one:.4g}" for one in (numbers[0], numbers[-1])] if numbers else ["None"]
    return " to ".join(dict.fromkeys(ends))
