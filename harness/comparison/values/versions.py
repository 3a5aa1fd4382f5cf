"""The versions that differ between two sides, which a value may show without being another result."""

from harness.comparison.prepared_side import PreparedSide
from harness.comparison.values.tolerance import VersionChange
from harness.core.conditions import PYTHON


def version_changes(old: PreparedSide, new: PreparedSide) -> list[VersionChange]:
    """Return the versions that a program may print, also without a build's label, and Python's in short."""
    before = old.installed_versions()
    after = new.installed_versions()
    changes = []
    for name in sorted(before.keys() & after.keys()):
        if before[name] != after[name]:
            changes.append(VersionChange(name, before[name], after[name]))
            changes.append(VersionChange(name, before[name].partition("+")[0], after[name].partition("+")[0]))
    changes.append(
        VersionChange(PYTHON, old.resolution.request.python.minor, new.resolution.request.python.minor)
    )
    return changes
