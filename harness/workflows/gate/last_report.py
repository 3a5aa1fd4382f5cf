"""What --failed takes from the last report in --out. It runs nothing."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.comparison.finding import accepting_pattern
from harness.comparison.settings import Settings
from harness.core.errors import UsageError
from harness.core.text import digest
from harness.formats.gate import CAUSE_OF, GATE_NAME, FindingRecord, GateReport, SideSummary, unaccepted
from harness.formats.stored import read_stored
from harness.probes.registry import KINDS

# What passed on the old side still does if these change, and changing them is one way to mend a break.
_NOT_OF_THE_OLD_SIDE = {"to", "upgrade", "hold", "to_python", "to_date", "to_env", "accept", "fresh"}


@dataclass(frozen=True)
class LastBlockers:
    """The findings that blocked the `old` side's last gate. Without any, `why_none` says why."""

    findings: list[FindingRecord] = field(default_factory=list)
    old: SideSummary | None = None
    why_none: str = ""

    def beside(self, old: SideSummary) -> "LastBlockers":
        """Return these blockers, or none if they were found beside another old side than this."""
        if self.old is None or _identity(self.old) == _identity(old):
            return self
        return LastBlockers(why_none="The last report is of another old side")


def options_digest(settings: Settings) -> str:
    """Return a digest of the settings that decide what runs, and how it fares on the old side."""
    kept = {name: value for name, value in vars(settings).items() if name not in _NOT_OF_THE_OLD_SIDE}
    return digest(settings.secrets().masked(repr(kept)))[:16]


def last_blockers(folder: Path, settings: Settings) -> LastBlockers:
    """Return what blocked in the folder's report, and is not accepted by now."""
    if not (folder / GATE_NAME).exists():
        return LastBlockers(why_none="There is no earlier report")
    try:
        report = read_stored(folder / GATE_NAME, GateReport, "")
    except UsageError:
        return LastBlockers(why_none="The last report cannot be read")
    if report.options != options_digest(settings):
        return LastBlockers(why_none="The last report is of other options")
    blockers = unaccepted([*report.introduced, *report.waiting])
    if any(CAUSE_OF + finding.name in settings.accept for finding in blockers):
        return LastBlockers(
            why_none="Only a whole gate can tell which findings have the cause that you accept"
        )
    blockers = [
        finding
        for finding in blockers
        if not accepting_pattern(KINDS.of(finding), finding.name, settings.accept)
    ]
    if not blockers:
        return LastBlockers(why_none="Nothing in the last report blocks")
    return LastBlockers(blockers, report.old)


def _identity(side: SideSummary) -> tuple[object, ...]:
    return side.python, side.packages, side.commit or side.source
