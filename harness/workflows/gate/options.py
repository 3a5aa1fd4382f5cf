"""What a gate is asked to do, beyond its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class GateOptions:
    """What was typed, and in which folder."""

    here: Path
    # The settings that were given as options.
    settings: Mapping[str, Any]
    matrix: Path | None
    jobs: int | None
    reuse: bool
    # How the user types each of these commands.
    bisect: Sequence[str]
    gate: Sequence[str]
    new: Sequence[str]
    # Whether what blocked in the last report runs first, and alone.
    failed: bool = False
    # The folder with that report, if it is not the one that is written to.
    last_report: Path | None = None
    # Whether the search after the verdict has no time limit, and may install releases between the sides.
    explain: bool = False
