"""Which cases, stacks, runners and variants a command was asked for."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.core.model import StackGroup


@dataclass(frozen=True)
class Selection:
    """The names or globs that a command was given. An empty field selects all."""

    cases: tuple[str, ...] = ()
    stacks: tuple[str, ...] = ()
    runners: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()

    def may_reach(self, group: StackGroup) -> bool:
        """Return whether a stack of the group may be selected.

        This does not expand the group, since that can take a request to an index.
        """
        if not self.stacks:
            return True
        for pattern in self.stacks:
            is_glob = any(character in pattern for character in "*?[")
            if is_glob or pattern == group.name or pattern.startswith(group.name + "-"):
                return True
        return False


def names_stack(pattern: str, name: str, group: str) -> bool:
    """Return whether the pattern matches a stack's own name or that of its group."""
    return fnmatchcase(name, pattern) or fnmatchcase(group, pattern)
