"""Where a case's header says that its packages come from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class NamedIndex:
    """A package index that a case's header declares.

    An `explicit` index serves only the packages that name it. The `default` replaces the usual one.
    """

    name: str
    url: str
    explicit: bool = False
    default: bool = False


@dataclass(frozen=True)
class CaseIndexes:
    """The keys of [tool.uv], as they are written. Paths start from `folder`, which has the script.

    `sources` are packages or globs of them, each with the name of the one index that it comes from.
    """

    folder: Path
    indexes: tuple[NamedIndex, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    strategy: str | None = None
    insecure_hosts: tuple[str, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()

    def as_written(self) -> str:
        """Return all but the folder as text, which is the same in every checkout."""
        indexes = [(index.name, index.url, index.explicit, index.default) for index in self.indexes]
        return repr((indexes, self.find_links, self.no_index, self.strategy, self.sources))
