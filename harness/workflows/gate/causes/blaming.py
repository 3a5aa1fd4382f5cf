"""The package to blame for each cause: evident from its error, or proved by holding the package back."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness.core.conditions import PYTHON
from harness.core.errors import shown
from harness.core.model import Need
from harness.formats.results import Move
from harness.probes.names.values import renamed
from harness.search.blame import to_blame
from harness.workflows.gate.causes.grouping import Group
from harness.workflows.gate.causes.trials import OutOfTime, Trials

MOST_SUSPECTS = 3
_OF_THE_NAME = re.compile(r"AttributeError|TypeError: .*(keyword|positional) argument")
_IN_A_TRACEBACK = re.compile(r"-packages/(\w+)")


@dataclass(frozen=True)
class Blame:
    """`mended_by` is a newer release of another package, with which the cause was seen to go away."""

    moves: Sequence[Move] = ()
    proved: bool = False
    mended_by: Need | None = None


@dataclass(frozen=True)
class Blamer:
    """`providers` are the packages that have each top module, on either side."""

    moves: Mapping[str, Move]
    providers: Mapping[str, set[str]]
    trials: Trials

    def blame(self, group: Group) -> Blame:
        names, suspects, newer = self._evident(group), self._suspects(group), None
        with contextlib.suppress(OutOfTime):
            if not group.findings[0].accepted:
                can_be_held = [name for name in suspects if name != PYTHON and self.moves[name].before]
                names = names or to_blame(can_be_held, partial(self.trials.holding, group))
                newer = self._newer_that_mends(group, names)
        # Where holding packages back mends nothing, a Python that moved is the likeliest.
        likeliest = sorted(suspects, key=lambda name: name != PYTHON)[:MOST_SUSPECTS]
        return Blame([self.moves[name] for name in names or likeliest], bool(names), newer)

    def _evident(self, group: Group) -> list[str]:
        if len(self.moves) == 1 and not self.trials.baseline.session.settings.to_env:
            return list(self.moves)
        uses = [one.name for one in group.findings if one.kind == "api" and _OF_THE_NAME.match(one.reason)]
        for name in filter(None, [group.missing, *uses[:1]]):
            owners = self._owners(name)
            if len(moved := owners.intersection(self.moves)) == 1:
                return list(moved)
            if not owners and PYTHON in self.moves and group.findings[0].kind in ("import", "api"):
                return [PYTHON]
        return []

    def _suspects(self, group: Group) -> list[str]:
        """Those that its errors name, then those that the team calls or asks for, then the rest."""
        baseline, files = self.trials.baseline, {re.split(r":\d|, cell ", one)[0] for one in group.places}
        calls = sorted(baseline.moved_calls.calls, key=lambda call: shown(call.unit.path) not in files)
        called = [name for call in calls for name in call.packages]
        of_the_case = [clause.name for one in (group.case.affected if group.case else ()) for clause in one]
        named = [*of_the_case, *self._involved(group), *called, *sorted(baseline.pair.old.required.roots)]
        return [name for name in dict.fromkeys([*named, *self.moves]) if name in self.moves]

    def _involved(self, group: Group) -> list[str]:
        """The innermost of a traceback first."""
        details = "\n".join(one.detail or "" for one in group.findings[:MOST_SUSPECTS])
        names = [one.name for one in group.findings if one.kind in ("api", "import")]
        modules = [*names, *reversed(_IN_A_TRACEBACK.findall(details)), *re.findall(r"\w+", group.reason)]
        return [owner for module in modules for owner in sorted(self._owners(module))]

    def _newer_that_mends(self, group: Group, blamed: Sequence[str]) -> Need | None:
        """A library that stayed behind may be the one that cannot do with the new release."""
        new = self.trials.baseline.pair.new
        behind = [
            name for name in self._involved(group) if name in new.required.roots and name in new.versions
        ]
        name = next((one for one in behind if one not in self.moves and "pytest" not in one), None)
        if not name or not blamed:
            return None
        kept = [Need(one, f"=={new.versions[one]}") for one in blamed if one in new.versions]
        side = self.trials.side([Need(name, f">{new.versions[name]}"), *kept])
        return Need(name, f"=={side.versions[name]}") if side and self.trials.mends(group, side) else None

    def _owners(self, name: str) -> set[str]:
        """Where `tensorflow.keras` has become another package's, that package."""
        aliases = self.trials.baseline.session.facts.api.aliases
        tops = (one.partition(".")[0] for one in (renamed(name, aliases), name))
        return next(filter(None, map(self.providers.get, tops)), set())
