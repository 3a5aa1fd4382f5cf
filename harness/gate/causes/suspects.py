"""What a cause's own error says of the package to blame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.names.values import renamed
from harness.comparison.baseline import Baseline
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError, shown
from harness.formats.results import Move
from harness.gate.causes.grouping import FindingGroup
from harness.sides.side import Side

MOST_DETAILS = 3
_OF_THE_NAME = re.compile(r"AttributeError|TypeError: .*(keyword|positional) argument")
_IN_A_TRACEBACK = re.compile(r"-packages/(\w+)")


@dataclass
class Suspects:
    """`moves` lead from the old side to `new`."""

    baseline: Baseline
    new: Side
    moves: Mapping[str, Move]

    def evident(self, group: FindingGroup) -> list[str]:
        if len(self.moves) == 1 and not self.baseline.session.settings.to_env:
            return list(self.moves)
        if group.findings[0].kind == "file" and "SyntaxError" in group.reason and PYTHON in self.moves:
            return [PYTHON]
        uses = [one.name for one in group.findings if one.kind == "api" and _OF_THE_NAME.match(one.reason)]
        for name in filter(None, [group.missing, *uses[:1]]):
            owners = self._owners(name)
            if len(moved := owners.intersection(self.moves)) == 1:
                return list(moved)
            if not owners and PYTHON in self.moves and group.findings[0].kind in ("import", "api"):
                return [PYTHON]
        return []

    def owner(self, group: FindingGroup) -> str | None:
        """The package that itself refuses what the team's own line asks of it, and blames no other."""
        imports = [one.name for one in group.findings if one.kind == "import" and one.after != "gone"]
        uses = imports or [one.name for one in group.findings if one.kind == "api"]
        if not uses or (imports and not group.missing):
            return None
        owners = self._owners(uses[0])
        named = self._owners(group.missing) if group.missing else set(self._in(group.reason))
        # `tensorflow.keras` is in the words of many of Keras's errors.
        named -= set() if group.missing else self._providers.get(uses[0].partition(".")[0], set())
        is_own = len(owners) == 1 and named <= owners and (named or not group.missing)
        return next(iter(owners & self.moves.keys() & self.new.versions.keys()), None) if is_own else None

    def likely(self, group: FindingGroup) -> list[str]:
        """Those that moved, and that its errors name or the team calls."""
        files = {re.split(r":\d|, cell ", one)[0] for one in group.places}
        calls = sorted(self.baseline.moved_calls.calls, key=lambda call: shown(call.unit.path) not in files)
        named = [*self.mentioned(group), *(name for call in calls for name in call.packages)]
        return [name for name in dict.fromkeys(named) if name in self.moves]

    def mentioned(self, group: FindingGroup) -> list[str]:
        of_the_case = [clause.name for one in (group.case.affected if group.case else ()) for clause in one]
        return [*of_the_case, *self.involved(group)]

    def involved(self, group: FindingGroup) -> list[str]:
        """The innermost of a traceback first."""
        details = "\n".join(one.detail or "" for one in group.findings[:MOST_DETAILS])
        names = [one.name for one in group.findings if one.kind in ("api", "import")]
        modules = [*names, *reversed(_IN_A_TRACEBACK.findall(details))]
        return [
            *(owner for module in modules for owner in sorted(self._owners(module))),
            *self._in(group.reason),
        ]

    def _in(self, text: str) -> list[str]:
        return [owner for word in re.findall(r"\w+", text) for owner in sorted(self._owners(word))]

    def _owners(self, name: str) -> set[str]:
        """Where `tensorflow.keras` has become another package's, that package."""
        aliases = self.baseline.session.facts.api.aliases
        tops = (one.partition(".")[0] for one in (renamed(name, aliases), name))
        return next(filter(None, map(self._providers.get, tops)), set())

    @cached_property
    def _providers(self) -> Mapping[str, set[str]]:
        """The packages that have each top module, on either side."""
        found: dict[str, set[str]] = {}
        for side in (self.baseline.pair.old, self.new):
            try:
                providers = self.baseline.prepared(side).providers()
            except SetupError:
                continue
            for module, packages in providers.items():
                found.setdefault(module, set()).update(packages)
        return found
