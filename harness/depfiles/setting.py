"""A setting of the team's installer, and what it could change if the gate does not apply it."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from harness.core.errors import shown


@dataclass(frozen=True)
class Setting:
    """A setting under the `name` that the user gave it. Without a `file`, it is a variable."""

    name: str
    value: Any
    file: Path | None = None

    def __str__(self) -> str:
        return f"the setting {self.name} in {shown(self.file)}" if self.file else f"the variable {self.name}"

    def words(self) -> list[str]:
        """Return its value as a list. Text is divided at spaces and commas."""
        if isinstance(self.value, list):
            return list(map(str, self.value))
        return str(self.value).replace(",", " ").split()


class Reach(Enum):
    """The packages of a side that a setting can change. With none of them, it changes nothing."""

    ALL = "all"
    # Those whose version the file leaves to the installer.
    OPEN = "open"
    # Those that are built from source.
    BUILT = "built"
    OPEN_AND_BUILT = "open and built"
    # Those that only another package asks for.
    UNLISTED = "unlisted"


@dataclass(frozen=True)
class UnappliedSetting:
    """A setting that the gate cannot apply, and the packages that it could have changed."""

    setting: Setting
    reach: Reach
