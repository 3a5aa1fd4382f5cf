"""The exact pins that answer a request, and what follows from them without asking an index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from harness.core.facts import Cuda, Recipe
from harness.core.model import Case
from harness.resolve.case_settings import with_sources_of
from harness.resolve.pins import Pins
from harness.resolve.request import Request
from harness.system.secrecy import without_user


@dataclass(frozen=True)
class PackageFile:
    """A wheel or source archive. Each of its `hashes` is of the form `algorithm:digest`."""

    name: str
    url: str
    hashes: tuple[str, ...]

    @property
    def sha256(self) -> str | None:
        digests = dict(value.split(":", 1) for value in self.hashes if ":" in value)
        return digests.get("sha256")


@dataclass(frozen=True)
class Resolution:
    """The exact pins that answer a request."""

    request: Request
    pins: Pins
    # Source archives get the build tools of this date.
    build_date: str | None
    # The packages that describe it to the user.
    named: Sequence[str] = ()
    # The URL of each pin that does not come from an index.
    urls: Mapping[str, str] = field(default_factory=dict)
    # The pins that have a wheel.
    wheels: frozenset[str] = frozenset()
    # The day of its newest release.
    released: str | None = None
    files: Mapping[str, Sequence[PackageFile]] = field(default_factory=dict)

    @classmethod
    def of_a_cell(cls, request: Request, pins: Pins) -> Self:
        """Return the resolution of a cell's request, with the date and the URLs that the request gives."""
        urls = {need.name: need.url for need in request.needs if need.url}
        return cls(request, pins, request.as_of, [need.name for need in request.needs], urls)

    @property
    def versions(self) -> dict[str, str]:
        """The version of each family, whichever of its distributions is pinned."""
        return self.request.facts.by_family(self.pins)

    @property
    def condition_values(self) -> dict[str, str]:
        """The values that conditions are judged on: each family's version, the Python and the runner."""
        return self.request.condition_values(self.pins)

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return self.request.facts.recipes_for(self.condition_values)

    @property
    def build_memory(self) -> int:
        """Return the memory that the largest of its builds needs, or 0 if nothing is compiled."""
        return max((recipe.memory for recipe in self.recipes), default=0)

    @property
    def cuda(self) -> Cuda | None:
        if not self.request.runner.gpus:
            return None
        return self.request.facts.cuda_for(self.condition_values)

    def versions_from_indexes(self) -> dict[str, str]:
        """Return the version of each family that does not come from a URL."""
        return {name: version for name, version in self.versions.items() if name not in self.urls}

    def with_sources_of(self, case: Case) -> Self:
        """Return it with the case's own sources for the packages that running the case would add."""
        if not case.indexes or not self.request.indexes:
            return self
        indexes = with_sources_of(case, self.request.indexes, self.pins)
        return replace(self, request=replace(self.request, indexes=indexes))

    def requirements(self) -> dict[str, str]:
        """Return the exact requirement of each distribution, under its name."""
        requirements = {}
        for name, version in sorted(self.pins.items()):
            if name in self.urls:
                requirements[name] = f"{name} @ {self.urls[name]}"
            else:
                requirements[name] = f"{name}=={version}"
        return requirements

    def hashes(self) -> dict[str, tuple[str, ...]]:
        """Return the hashes that a team's file accepts, for each package that has some."""
        hashes = {name: self.request.hashes_of(line) for name, line in self.requirements().items()}
        return {name: accepted for name, accepted in hashes.items() if accepted}

    def accepted_files(self) -> dict[str, Sequence[PackageFile]]:
        """Return each package's files, without those that its hashes are known to refuse."""
        files = dict(self.files)
        for name, hashes in self.hashes().items():
            if accepted := [file for file in files.get(name, ()) if set(file.hashes) & set(hashes)]:
                files[name] = accepted
        return files

    def origins(self) -> list[str]:
        """Return the indexes, links and sources that set it apart from the same pins of the usual index.

        In the usual index, a package of the same name may be a stranger's.
        """
        settings = self.request.indexes
        if settings is None:
            return []
        origins = []
        if settings.from_files or "index" in (settings.project or ""):
            origins += [settings.default or "", *settings.indexes]
        origins += settings.files_links
        for name in sorted(self.pins):
            if source := settings.source_of(name):
                origins.append(f"{name} {source}")
        return [without_user(origin) for origin in origins]

    def __str__(self) -> str:
        request = self.request
        versions = self.versions
        named = self.named or [*request.facts.frameworks, *(need.name for need in request.needs[:3])]
        packages = [f"{name} {versions[name]}" for name in dict.fromkeys(named) if name in versions]
        return ", ".join([f"Python {request.python.minor}", *packages])
