"""The table [tool.uv] of a case's header: its date, and where its packages come from."""

from pathlib import Path
from typing import Annotated, Literal, Self

from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, model_validator

from harness.core.case_indexes import CaseIndexes, NamedIndex
from harness.core.errors import suggestion
from harness.project import fields
from harness.project.document import Table
from harness.system.secrecy import MASK, redacted


def _without_credentials(url: str) -> str:
    if MASK in redacted(url):
        raise ValueError("a case is committed and quoted. Write its credentials as ${NAME}, or use .netrc.")
    return url


_UrlOrPath = Annotated[str, Field(min_length=1), AfterValidator(_without_credentials)]


class _IndexTable(Table):
    name: str
    url: _UrlOrPath
    explicit: bool = False
    default: bool = False
    # Only `uv run` has to be told this.
    format: Literal["simple", "flat"] = "simple"

    @model_validator(mode="after")
    def _check_flat_is_explicit(self) -> Self:
        if self.format == "flat" and not self.explicit:
            raise ValueError("a flat index has to be explicit. For all packages, put it into find-links.")
        return self


class _SourceTable(Table):
    index: str


class UvTable(Table):
    """The keys of [tool.uv] that a case may use."""

    exclude_newer: fields.Moment | None = Field(default=None, alias="exclude-newer")
    index: list[_IndexTable] = []
    sources: dict[str, _SourceTable] = {}
    find_links: list[_UrlOrPath] = Field(default=[], alias="find-links")
    no_index: bool = Field(default=False, alias="no-index")
    index_strategy: Literal["first-index", "unsafe-first-match", "unsafe-best-match"] | None = Field(
        default=None, alias="index-strategy"
    )
    allow_insecure_host: list[str] = Field(default=[], alias="allow-insecure-host")

    @model_validator(mode="after")
    def _check_sources_name_indexes(self) -> Self:
        names = [index.name for index in self.index]
        for package, source in self.sources.items():
            if source.index not in names:
                raise ValueError(
                    f"no index {source.index!r} for {package}. {suggestion(source.index, names)}"
                )
        return self

    def indexes(self, folder: Path) -> CaseIndexes | None:
        """Return what the table says of indexes, or None if that is nothing. Paths start from `folder`."""
        named = [NamedIndex(index.name, index.url, index.explicit, index.default) for index in self.index]
        sources = [(canonicalize_name(package), source.index) for package, source in self.sources.items()]
        case_indexes = CaseIndexes(
            folder=folder,
            indexes=tuple(named),
            find_links=tuple(self.find_links),
            no_index=self.no_index,
            strategy=self.index_strategy,
            insecure_hosts=tuple(self.allow_insecure_host),
            sources=tuple(sources),
        )
        if case_indexes == CaseIndexes(folder):
            return None
        return case_indexes
