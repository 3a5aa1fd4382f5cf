"""The team's own things on both sides, with every new failure run again before it counts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from harness.formats.gate import Category, Finding, FindingKind
from harness.probes.prepared_side import PreparedSide
from harness.probes.rules import GONE, Observation, own_category, own_doubt, rerun_doubt, words_vary

Observations = Mapping[str, Observation]


class Probe(Protocol):
    @property
    def kind(self) -> FindingKind: ...

    def observe(
        self, bench: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """`old` is what the old side first gave. With `only`, the other names may be left out."""


@dataclass(frozen=True)
class Compared:
    """`address` names it to `repro bisect`."""

    category: Category
    finding: Finding
    address: str | None = None


def compare(
    probes: Sequence[Probe], firsts: Sequence[Observations], old: PreparedSide, new: PreparedSide
) -> list[Compared]:
    """`firsts` is what each probe gave on the old side. A probe may need what those before it wrote."""
    afters = [probe.observe(new, before, None) for probe, before in zip(probes, firsts, strict=True)]
    suspects = [
        {name for name in {**before, **after} if _is_suspect(before.get(name, GONE), after.get(name, GONE))}
        for before, after in zip(firsts, afters, strict=True)
    ]
    needed = max((number for number, names in enumerate(suspects, 1) if names), default=0)
    reruns = []
    for bench in (old.again(), new.again()):
        reruns.append([probes[at].observe(bench, firsts[at], suspects[at]) for at in range(needed)])
        bench.discard_workspace()

    found = []
    for at, probe in enumerate(probes):
        for name in {**firsts[at], **afters[at]}:
            before, after = firsts[at].get(name, GONE), afters[at].get(name, GONE)
            category, doubt = own_category(before, after), own_doubt(before, after)
            if name in suspects[at]:
                old_again, new_again = (rerun[at].get(name, GONE) for rerun in reruns)
                if category != "introduced":
                    category, doubt = (
                        ("remaining", "") if words_vary(before, old_again) else (category, doubt)
                    )
                elif doubt := rerun_doubt(before, old_again, new_again):
                    category = "unknown"
            if category:
                found.append(
                    Compared(
                        category, _finding(probe, name, before, after, doubt), after.address or before.address
                    )
                )
    return found


def _is_suspect(before: Observation, after: Observation) -> bool:
    """A new failure may be flaky, and another message may hold a random value."""
    return own_category(before, after) == "introduced" or (
        words_vary(before, after) and not before.doubt + after.doubt
    )


def _finding(probe: Probe, name: str, before: Observation, after: Observation, doubt: str) -> Finding:
    """It quotes the side that has something to explain."""
    old_tells = before.state == "error" or (
        before.state == "failed" and (before.hides or after.state != "failed")
    )
    telling = before if old_tells else after
    reason = f"on the old side: {before.reason}" if old_tells else after.reason
    return Finding(
        kind=probe.kind,
        name=name,
        before=before.state,
        after=after.state,
        reason=f"{doubt} ({reason})" if doubt else reason,
        log=telling.log,
        used_at=list(telling.used_at or before.used_at),
    )
