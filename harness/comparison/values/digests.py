"""Digests of differing values, by which --failed knows a difference that a whole gate has confirmed."""

from collections.abc import Collection
from dataclasses import replace

from harness.comparison.values.outcome import RUNS_FOR_A_STEADY_VALUE, Difference, ValueComparison
from harness.core.text import digest

MOST_DIGESTS = 100


def confirmed_digests(first: ValueComparison, settled: ValueComparison) -> list[str]:
    """Return a digest for each difference of the `first` runs that still stood when all was `settled`."""
    confirmed = {_identity(found): found for found in settled.differences if settled.confirms(found)}
    digests = []
    for difference in sorted(first.differences, key=lambda difference: not difference.blocks):
        final = confirmed.get(_identity(difference))
        if final is None or final.blocks != difference.blocks:
            continue
        # A random whole number may well come again, and then differ by chance.
        if final.runs_needed <= RUNS_FOR_A_STEADY_VALUE or isinstance(difference.old[0].content, float):
            digests.append(_digest_of(difference))
    return list(dict.fromkeys(digests))[:MOST_DIGESTS]


def confirmed_before(first: ValueComparison, digests: Collection[str]) -> ValueComparison | None:
    """Return the differences of the first runs that have these digests, if one of them blocks.

    The old side has given the very same value again, so that is no noise, and the new side still has another.
    """
    known = [replace(found, runs_needed=1) for found in first.differences if _digest_of(found) in digests]
    if any(difference.blocks for difference in known):
        return replace(first, differences=known)
    return None


def _identity(difference: Difference) -> tuple[str, int, str, str]:
    return difference.site.key, difference.execution_index, difference.label, difference.path


def _digest_of(difference: Difference) -> str:
    """Return a digest of the old value. It has no place in it, since the next edit may move the lines."""
    value = difference.old[0].content
    # An edit may change a label too. It is only needed for values that others may have by chance.
    label = "" if isinstance(value, float) and not value.is_integer() else difference.label
    return digest(difference.site.role, difference.execution_index, label, difference.path, repr(value))[:16]
