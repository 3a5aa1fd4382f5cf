"""A specifier as a span of versions, whose two ends can be moved. Pure."""

from dataclasses import dataclass, replace
from typing import Self

from packaging.specifiers import Specifier
from packaging.version import Version

from harness.core.conditions import Clause


def release_of(version: str) -> Version:
    """Return the version as a condition sees it, for which a pre-release or a local build is its release."""
    parsed = Version(version)
    return Version(parsed.base_version if parsed.is_prerelease else parsed.public)


@dataclass(frozen=True)
class Span:
    """The versions that a specifier allows, as bounds in their written form, such as `>=2.1`."""

    lower: tuple[str, ...] = ()
    upper: tuple[str, ...] = ()
    # The bounds with `!=`.
    gaps: tuple[str, ...] = ()

    @classmethod
    def of(cls, specifier: str) -> Self:
        bounds = []
        for part in specifier.split(","):
            if part:
                bounds += _plain_bounds(part)
        return cls(
            tuple(bound for bound in bounds if bound.startswith(">")),
            tuple(bound for bound in bounds if bound.startswith("<")),
            tuple(bound for bound in bounds if bound.startswith("!")),
        )

    @property
    def first(self) -> Version | None:
        """Return the version that it starts with, if its lower bound names one that is inside."""
        return _only_inclusive(self.lower)

    @property
    def last(self) -> Version | None:
        """Return the version that it ends with, if its upper bound names one that is inside."""
        return _only_inclusive(self.upper)

    @property
    def is_one_version(self) -> bool:
        return self.first is not None and self.first == self.last

    @property
    def is_empty(self) -> bool:
        if self.is_one_version:
            return False
        return any(version_in(lower) >= version_in(upper) for lower in self.lower for upper in self.upper)

    def including(self, name: str, version: str) -> Self:
        """Return the span widened just far enough to hold this version of the package."""

        def holds(bound: str) -> bool:
            return Clause(name, bound).holds({name: version})

        release = release_of(version)
        return replace(
            self,
            lower=self.lower if all(map(holds, self.lower)) else (f">={release}",),
            upper=self.upper if all(map(holds, self.upper)) else (f"<={release}",),
            gaps=tuple(filter(holds, self.gaps)),
        )

    def with_end(self, bound: str) -> Self:
        """Return the span with this bound in place of those on its side, less the gaps beyond it."""
        end = version_in(bound)
        if bound.startswith(">"):
            gaps_above = tuple(gap for gap in self.gaps if version_in(gap) > end)
            return replace(self, lower=(bound,), gaps=gaps_above)
        gaps_below = tuple(gap for gap in self.gaps if version_in(gap) < end)
        return replace(self, upper=(bound,), gaps=gaps_below)

    def __str__(self) -> str:
        if self.is_one_version:
            return f"=={self.first}"
        return ",".join([*self.lower, *self.upper, *self.gaps])


def version_in(bound: str) -> Version:
    """Return the version that a bound names, such as 2.1 for `>=2.1` or `!=2.1.*`."""
    return release_of(Specifier(bound).version.removesuffix(".*"))


def _only_inclusive(bounds: tuple[str, ...]) -> Version | None:
    """Return the version of the only bound, if there is just one and it is inclusive."""
    return version_in(bounds[0]) if len(bounds) == 1 and "=" in bounds[0] else None


def _plain_bounds(specifier: str) -> list[str]:
    """Spell `==` and `~=` as a lower and an upper bound."""
    operator = Specifier(specifier).operator
    if operator not in ("==", "~="):
        return [specifier]
    start = version_in(specifier)
    if operator == "==" and not specifier.endswith(".*"):
        return [f">={start}", f"<={start}"]
    prefix = list(start.release)
    if operator == "~=":
        prefix.pop()
    prefix[-1] += 1
    end = ".".join(map(str, prefix))
    return [f">={start}", f"<{end}"]
