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
    """Each part holds bounds as they are written, such as `>=2.1`. The `gaps` are those with `!=`."""

    lower: tuple[str, ...] = ()
    upper: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()

    @classmethod
    def of(cls, specifier: str) -> Self:
        bounds = [plain for typed in specifier.split(",") if typed for plain in _plain_bounds(typed)]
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
        """Return it widened just far enough to hold this version of the package."""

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
        """Return it with this bound in place of those on the same side, and without the gaps beyond it."""
        end = version_in(bound)
        if bound.startswith(">"):
            return replace(
                self, lower=(bound,), gaps=tuple(gap for gap in self.gaps if version_in(gap) > end)
            )
        return replace(self, upper=(bound,), gaps=tuple(gap for gap in self.gaps if version_in(gap) < end))

    def __str__(self) -> str:
        if self.is_one_version:
            return f"=={self.first}"
        return ",".join([*self.lower, *self.upper, *self.gaps])


def version_in(bound: str) -> Version:
    return release_of(Specifier(bound).version.removesuffix(".*"))


def _only_inclusive(bounds: tuple[str, ...]) -> Version | None:
    return version_in(bounds[0]) if len(bounds) == 1 and "=" in bounds[0] else None


def _plain_bounds(typed: str) -> list[str]:
    """Spell `==` and `~=` as a lower and an upper bound."""
    operator = Specifier(typed).operator
    if operator not in ("==", "~="):
        return [typed]
    start = version_in(typed)
    if operator == "==" and not typed.endswith(".*"):
        return [f">={start}", f"<={start}"]
    *fixed, counting = start.release[:-1] if operator == "~=" else start.release
    return [f">={start}", "<" + ".".join(map(str, [*fixed, counting + 1]))]
