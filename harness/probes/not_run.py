"""What none of the other probes ran: a call may keep its name and its arguments, and still fail."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from packaging.version import Version

from harness.comparison.baseline import Baseline
from harness.comparison.moved_calls import MovedCall
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.settings import Option, Settings
from harness.core.errors import listed
from harness.formats.gate import ONLY_READ, UNRUN, Finding, UnrunCall
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.probes.suggestions import suggestions
from harness.sides.side import Side


class NotRunSettings(Settings):
    require_run: Annotated[
        bool, Option(None, "Give no `allowed` unless each of your calls into changed packages ran.")
    ] = False


@dataclass
class NotRun(ComparingProbe):
    baseline: Baseline
    kind = "call"
    settings_class = NotRunSettings

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        baseline = self.baseline
        settings, workspace = baseline.session.settings, baseline.workspace_of(candidate)
        required = settings.of(NotRunSettings).require_run
        lines = baseline.run_by_scripts.get(candidate.name, set())
        unrun = baseline.moved_calls.not_among(lines | (workspace.lines_run() if workspace else set()))
        self._note_packages(candidate, prepare(candidate), unrun, found)
        if withheld := baseline.session.workspaces.withheld:
            found.compared.append(Compared("unknown", _without_files(withheld)))

        kinds_run = {compared.finding.kind for compared in found.compared}.difference(ONLY_READ)
        if found.unproved or not kinds_run:
            found.suggested = suggestions(baseline, unrun, tests_ran="test" in kinds_run)
        found.not_run = _by_name(unrun)
        if not kinds_run:
            if required:
                found.problems.append("None of your code was run, and --require-run asks for that.")
            return
        for one in found.not_run if required else ():
            reason = f"it calls into {' and '.join(one.packages)}, and no script, test or check ran it"
            finding = Finding(
                kind=self.kind,
                name=one.name,
                before="unrun",
                after="unrun",
                reason=reason,
                used_at=one.used_at,
            )
            found.compared += [Compared("unknown", finding)] * (only is None or one.name in only)

    def _note_packages(
        self, candidate: Side, prepared: PreparedSide, unrun: Sequence[MovedCall], found: Evaluation
    ) -> None:
        """Note the changed packages that nothing exercised, and whether the verdict has to wait for them."""
        calls, before = self.baseline.moved_calls.calls, self.baseline.pair.old.versions
        after = candidate.versions
        # Comparing a model makes the call with which the team's code loads it.
        loaders = tuple(f".{name}" for name in self.baseline.model_loaders.get(candidate.name, ()))
        unrun = [call for call in unrun if not f".{call.name}".endswith(loaders)]
        left = set(map(id, unrun))
        tried = {package for call in calls if id(call) not in left for package in call.packages}
        untried = {package for call in unrun for package in call.packages} - tried
        found.untried = sorted(untried)
        exercised = _with_their_requirements(tried, prepared) - untried
        found.unexercised = sorted(
            name for name in after if before.get(name) != after[name] and name not in exercised
        )
        far = {name for name in tried | untried if _moves_beyond_a_patch(before[name], after.get(name))}
        if far.isdisjoint(tried) and not self.baseline.session.settings.no_run:
            found.unproved = sorted(far)


def _by_name(calls: Sequence[MovedCall]) -> list[UnrunCall]:
    places: dict[tuple[str, tuple[str, ...]], dict[str, None]] = {}
    for one in calls:
        places.setdefault((one.name, tuple(one.packages)), {})[one.unit.place(one.line)] = None
    return [
        UnrunCall(name=name, packages=list(packages), used_at=list(some))
        for (name, packages), some in places.items()
    ]


def _moves_beyond_a_patch(before: str, after: str | None) -> bool:
    if after is None:
        return True
    old, new = Version(before), Version(after)
    return (old.epoch, old.major, old.minor) != (new.epoch, new.major, new.minor)


def _with_their_requirements(packages: Collection[str], side: PreparedSide) -> set[str]:
    """Return these packages and all that they need, under the names of their families."""
    found = set(packages)
    waiting = list(packages)
    requirements = side.requirements() if packages else {}
    while waiting:
        needed = requirements.get(waiting.pop(), set()) - found
        found |= needed
        waiting += needed
    return found


def _without_files(withheld: Collection[Path]) -> Finding:
    reason = (
        f"your code ran without {listed(sorted(withheld))}, which is too large to copy, and which this "
        "system cannot protect from being written. Use --backend docker, or --accept this if nothing reads it"
    )
    return Finding(kind="check", name="withheld-files", before=UNRUN, after=UNRUN, reason=reason)
