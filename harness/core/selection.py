"""Which cases, stacks, runners and variants a command was asked for."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.core.model import StackGroup


@dataclass(frozen=True)
class Selection:
    """Names or globs. An empty field selects all."""

    cases: tuple[str, ...] = ()
    stacks: tuple[str, ...] = ()
    runners: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()

    def may_reach(self, group: StackGroup) -> bool:
        """Decided without expanding the group, which can take an index."""
        return not self.stacks or any(
            pattern == group.name or pattern.startswith(group.name + "-") or set(pattern) & set("*?[")
            for pattern in self.stacks
        )


def names_stack(pattern: str, name: str, group: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(group, pattern)
