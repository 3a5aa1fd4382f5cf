"""The exact pins that answer a request, and what follows from them. Pure."""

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
class File:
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
    """`urls` has those of the pins that do not come from an index, and `wheels` those that have a wheel.

    `released` is the day of its newest release. Source archives get the build tools of `build_date`.
    `named` are the packages that describe it to the user.
    """

    request: Request
    pins: Pins
    build_date: str | None
    named: Sequence[str] = ()
    urls: Mapping[str, str] = field(default_factory=dict)
    wheels: frozenset[str] = frozenset()
    released: str | None = None
    files: Mapping[str, Sequence[File]] = field(default_factory=dict)

    @classmethod
    def of_a_cell(cls, request: Request, pins: Pins) -> Self:
        urls = {need.name: need.url for need in request.needs if need.url}
        return cls(request, pins, request.as_of, [need.name for need in request.needs], urls)

    @property
    def versions(self) -> dict[str, str]:
        return self.request.facts.by_family(self.pins)

    @property
    def present(self) -> dict[str, str]:
        return self.request.present(self.pins)

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return self.request.facts.recipes_for(self.present)

    @property
    def build_memory(self) -> int:
        """Return the memory that the largest of its builds needs, or 0 if nothing is compiled."""
        return max((recipe.memory for recipe in self.recipes), default=0)

    @property
    def cuda(self) -> Cuda | None:
        return self.request.facts.cuda_for(self.present) if self.request.runner.gpus else None

    def ready_for(self, case: Case) -> Self:
        """Return it with the case's own sources for the packages that running the case would add."""
        if not case.indexes or not self.request.indexes:
            return self
        indexes = with_sources_of(case, self.request.indexes, self.pins)
        return replace(self, request=replace(self.request, indexes=indexes))

    def requirements(self) -> dict[str, str]:
        return {
            name: f"{name} @ {self.urls[name]}" if name in self.urls else f"{name}=={version}"
            for name, version in sorted(self.pins.items())
        }

    def hashes(self) -> dict[str, tuple[str, ...]]:
        """Return the hashes that a team's file accepts, for each package that has some."""
        hashes = {name: self.request.hashes_of(line) for name, line in self.requirements().items()}
        return {name: accepted for name, accepted in hashes.items() if accepted}

    def accepted_files(self) -> dict[str, Sequence[File]]:
        """Return each package's files, without those that its hashes are known to refuse."""
        files = dict(self.files)
        for name, hashes in self.hashes().items():
            if accepted := [file for file in files.get(name, ()) if set(file.hashes) & set(hashes)]:
                files[name] = accepted
        return files

    def origins(self) -> list[str]:
        """What sets it apart from the same pins of the usual index, where a package may be a stranger's."""
        settings = self.request.indexes
        if settings is None:
            return []
        has_own = settings.from_files or "index" in (settings.project or "")
        own = [settings.default or "", *settings.indexes] if has_own else []
        sources = [f"{name} {url}" for name in sorted(self.pins) if (url := settings.source_of(name))]
        return [without_user(one) for one in (*own, *settings.files_links, *sources)]

    def __str__(self) -> str:
        request, versions = self.request, self.versions
        named = self.named or [*request.facts.frameworks, *(need.name for need in request.needs[:3])]
        packages = [f"{name} {versions[name]}" for name in dict.fromkeys(named) if name in versions]
        return ", ".join([f"Python {request.python.minor}", *packages])
