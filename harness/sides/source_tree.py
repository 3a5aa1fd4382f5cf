"""The team's own files, as one side has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class SourceTree:
    """A side's source: what is on disk, but for the files in `replaced`.

    The team's commands run in `folder`, and every path that the team typed, and every location, starts there.
    """

    folder: Path
    replaced: Mapping[Path, bytes] = field(default_factory=dict)

    def with_files(self, files: Mapping[Path, bytes]) -> "SourceTree":
        """Return the tree in which these files have these contents."""
        return SourceTree(self.folder, {**self.replaced, **files})
