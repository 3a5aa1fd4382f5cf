"""The kinds of findings that more than one probe makes. Each of the others is in its own probe's module."""

from collections.abc import Sequence

from harness.core.text import counted
from harness.formats.gate import FindingRecord
from harness.formats.kinds import Kind


def _count_statements(imports: Sequence[FindingRecord]) -> str:
    """Count `from a import b` once, though its module is a finding, and so is each name that it takes."""
    places_by_name = {finding.name: set(finding.used_at) for finding in imports}
    statements = set()
    for finding in imports:
        module = finding.name.rpartition(".")[0]
        module_fails_there = module in places_by_name and set(finding.used_at) <= places_by_name[module]
        if not module_fails_there:
            statements.add((module or finding.name, *finding.used_at[:1]))
    return counted(len(statements), "import")


FILE = Kind("file", "file", cost=10, rank=20, runs_code=False)
IMPORT = Kind(
    "import",
    "import",
    cost=30,
    rank=40,
    runs_code=False,
    separators=(".",),
    gone_words="is no longer installed",
    count=_count_statements,
)
CHECK = Kind("check", "check", cost=80, rank=80, unchanged_as="names")
# A line that breaks too, but that the new side's run did not get to, as an earlier one failed.
LATER = Kind(
    "later",
    "later line",
    cost=75,
    rank=75,
    separators=(":", ","),
    reason_is_an_account=True,
    merges_in_reports=False,
)
