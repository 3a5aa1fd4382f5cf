"""What a cause's own error says of the package to blame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.names.value_operations import with_alias_replaced
from harness.comparison.comparison import Comparison
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.formats.results import Move
from harness.gate.causes.grouping import FindingGroup

MOST_TRACEBACKS = 3


@dataclass
class Suspects:
    """Names the packages that may be to blame, among the `moves` between the two sides."""

    comparison: Comparison
    moves: Mapping[str, Move]

    def evident(self, group: FindingGroup) -> list[str]:
        """Return the package that is to blame without any trial, if there is one."""
        if len(self.moves) == 1 and not self.comparison.session.settings.to_env:
            return list(self.moves)
        first = group.findings[0]
        if first.culprit and first.culprit in self.moves:
            return [first.culprit]
        for name in filter(None, [group.missing, _refused_name(group)]):
            owners = self.owners(name)
            moved = owners.intersection(self.moves)
            if len(moved) == 1:
                return list(moved)
            # A name that no package has is one of Python's own.
            if not owners and PYTHON in self.moves and first.library_name:
                return [PYTHON]
        return []

    def owner(self, group: FindingGroup) -> str | None:
        """Return the changed package that refuses the team's own line, if the error names no other."""
        name = _name_asked_for(group)
        if name is None:
            return None
        owners = self.owners(name)
        if group.missing:
            named = self.owners(group.missing)
        else:
            # `tensorflow.keras` is in the words of many of Keras's errors.
            named = set(self._named_in(group)) - self._providers.get(name.partition(".")[0], set())
        if len(owners) != 1 or not named <= owners or (group.missing and not named):
            return None
        (owner,) = owners
        if owner in self.moves and owner in self.comparison.new.versions:
            return owner
        return None

    def likely(self, group: FindingGroup) -> list[str]:
        """Return the packages that moved and that the error names or the team calls, the likeliest first."""
        files = {location.path for location in group.locations}
        calls = sorted(self.comparison.moved_calls().calls, key=lambda call: call.location.path not in files)
        called = [package for call in calls for package in call.packages]
        return [name for name in dict.fromkeys([*self.mentioned(group), *called]) if name in self.moves]

    def mentioned(self, group: FindingGroup) -> list[str]:
        """Return the packages of its known bug, and those that are involved in its error."""
        affected = []
        if group.case:
            affected = [clause.name for condition in group.case.affected for clause in condition]
        return affected + self.involved(group)

    def involved(self, group: FindingGroup) -> list[str]:
        """Return the packages that the team's line asks for, then those of its tracebacks and its message."""
        modules = [finding.library_name.name for finding in group.findings if finding.library_name]
        for finding in reversed(group.findings[:MOST_TRACEBACKS]):
            modules += finding.error.modules_in_traceback()
        return [owner for module in modules for owner in sorted(self.owners(module))] + self._named_in(group)

    def _named_in(self, group: FindingGroup) -> list[str]:
        """Return the packages whose modules are words of what the program printed."""
        words = re.findall(r"\w+", group.error.printed_without_paths)
        return [owner for word in words for owner in sorted(self.owners(word))]

    def owners(self, name: str) -> set[str]:
        """Return the packages that have a dotted name.

        An alias is tried first: where `tensorflow.keras` stands for Keras, the owner is Keras.
        """
        aliases = self.comparison.session.facts.api.aliases
        for spelling in (with_alias_replaced(name, aliases), name):
            if owners := self._providers.get(spelling.partition(".")[0]):
                return owners
        return set()

    @cached_property
    def _providers(self) -> Mapping[str, set[str]]:
        """The packages that have each top module, on either side."""
        providers: dict[str, set[str]] = {}
        for side in (self.comparison.old, self.comparison.new):
            try:
                of_this_side = self.comparison.prepared(side).providers()
            except SetupError:
                continue
            for module, packages in of_this_side.items():
                providers.setdefault(module, set()).update(packages)
        return providers


def _refused_name(group: FindingGroup) -> str | None:
    """Return the first name that a library refuses, or whose argument it does."""
    for finding in group.findings:
        if finding.library_name and not finding.library_name.is_imported and finding.error.is_about_a_name:
            return finding.library_name.name
    return None


def _name_asked_for(group: FindingGroup) -> str | None:
    """Return the name that the team's own line fails to get from a library that is installed."""
    names = [
        finding.library_name for finding in group.findings if finding.library_name and finding.after != "gone"
    ]
    if imported := [name for name in names if name.is_imported]:
        # Any other failure of an import may come from deep inside another package.
        if group.missing:
            return imported[0].name
        return None
    return names[0].name if names else None
