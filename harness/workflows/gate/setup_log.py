"""The log of a failure to set the sides up, which ends a gate or an upgrade."""

import contextlib
from pathlib import Path

from harness.core.errors import SetupError, shown
from harness.formats.gate import marked
from harness.reporters.gate_folder import SETUP_LOG, write_own
from harness.reporters.ownership import may_replace
from harness.system.secrecy import redacted


def problem_with_its_log(failure: SetupError | OSError, folder: Path) -> str:
    """Write the failure's transcript into `folder`, if it has one, and return the problem for the report."""
    problem = redacted(str(failure))
    if isinstance(failure, SetupError) and failure.transcript and may_replace(folder / SETUP_LOG):
        # A full disk may be the very failure.
        with contextlib.suppress(OSError):
            write_own(folder, SETUP_LOG, marked(failure.transcript))
            problem += f"\nLog: {shown(folder / SETUP_LOG)}"
    return problem
