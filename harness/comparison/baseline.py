"""The old side of a gate, and any new side made ready in the same way."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.analysis.exposure.team_code import names_in_rules
from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.conditions import Branches
from harness.analysis.names.reading import LibraryUses, read_uses
from harness.analysis.source.reading import Source
from harness.comparison.moved_calls import MovedCalls, moved_calls
from harness.comparison.prepared_side import PreparedSide, Session
from harness.comparison.version_checks import VersionChecks
from harness.comparison.workspace import Workspace
from harness.core.errors import SetupError
from harness.core.model import Case, Need
from harness.formats.results import CellResult
from harness.project.fields import needs
from harness.resolve.pinning import cause_of
from harness.resolve.resolution import Resolution
from harness.sides.additions import with_pytest, with_setuptools
from harness.sides.pair import Pair
from harness.sides.resolving import check_entries
from harness.sides.side import Side, side_words, with_added
from harness.system.threads import Once, in_background


class NoPytest(SetupError):
    """The other probes still run."""


@dataclass
class Baseline:
    """`upgraded_files` are the team's files as the upgrade leaves them. `reuse` allows stored results."""

    session: Session
    pair: Pair
    source: Source
    cases: Sequence[Case]
    upgraded_files: Mapping[Path, bytes]
    reuse: bool = False
    on_result: Callable[[CellResult], None] = lambda _: None
    # By a new side's name, the lines that the team's scripts ran there.
    run_by_scripts: dict[str, set[tuple[str, int]]] = field(default_factory=dict)
    # By a side's name, the functions through which the team's models were loaded there.
    model_loaders: dict[str, set[str]] = field(default_factory=dict)
    # The pytest that the probes run, if any.
    pytest: Need | None = None
    _prepared: Once[PreparedSide] = field(default_factory=Once)
    _checks: Once[VersionChecks] = field(default_factory=Once)
    _resolutions: Once[Resolution] = field(default_factory=Once)

    @cached_property
    def import_graph(self) -> ImportGraph:
        layout = self.session.workspaces.layout
        return ImportGraph(self.source, layout.importable(layout.projects(self.pair.new.declared)))

    @cached_property
    def library_uses(self) -> Future[LibraryUses]:
        """Read while other probes wait for their jobs. Python's own modules count if Python changes."""
        old, graph, wanted = self.pair.old, self.import_graph, names_in_rules(self.cases)
        return in_background(
            lambda: read_uses(graph, old.versions, old.python != self.pair.new.python, wanted)
        )

    def version_checks(self) -> VersionChecks:
        """Return what asks the sides about the team's checks. It waits until the code is read."""
        return self._checks.get(
            None, lambda: VersionChecks(self.import_graph, self.library_uses.result(), self.session.facts.api)
        )

    def branches_of(self, new: Side) -> Branches:
        """Return the branches that a new side takes, building it if it has to be asked. Raises SetupError."""
        if not self.library_uses.result().checks:
            return Branches(new.python)
        return self.version_checks().branches(self.prepared(new), self.prepared(self.pair.old))

    @cached_property
    def moved_calls(self) -> MovedCalls:
        branches = Branches(self.pair.new.python)
        # In a search, the side that was aimed at last may be one that cannot be built.
        with contextlib.suppress(SetupError):
            branches = self.branches_of(self.pair.new)
        return moved_calls(self.prepared(self.pair.old), self.pair, self.library_uses.result().uses, branches)

    def aim_at(self, new: Side, upgraded_files: Mapping[Path, bytes]) -> None:
        """Makes another side the new one. What is known of the old side stays."""
        self.pair, self.upgraded_files = replace(self.pair, new=new), upgraded_files
        vars(self).pop("moved_calls", None)

    def identities(self, side: Side) -> list[str]:
        """Of the environments that were made ready for it."""
        known = (self._prepared.known((side.name, in_folder)) for in_folder in (False, True))
        return [one.environment().identity() for one in known if one]

    def prepared(self, side: Side, in_folder: bool = False) -> PreparedSide:
        """Each is made once. What is added to one side takes the other's versions where it can.

        Only the probes that run `in_folder` get `pytest`, as an import would find what pytest brings.
        """

        def make() -> PreparedSide:
            if not in_folder:
                return self._built(side)
            # Only the new side's lines are read, but tracing takes time, and a test may have a time limit.
            return replace(self._with_pytest(side), traced=self.moved_calls.statements)

        return self._prepared.get((side.name, in_folder), make)

    def workspace_of(self, side: Side) -> Workspace | None:
        """Where the team's own code first ran on it."""
        prepared = self._prepared.known((side.name, True))
        return prepared.used_workspace() if prepared else None

    def _extended(self, side: Side) -> Resolution:
        """With the packages of --with, but for pytest's plugins where pytest is added later."""
        pair = self.pair
        extra = [need for need in self._on_top() if not (self.pytest and need.name.startswith("pytest"))]

        def resolve() -> Resolution:
            like = pair.new.versions if side is pair.old else self._extended(pair.old).versions
            return with_added(pair.pinner, side.resolution, extra, like)

        return self._resolutions.get(side.name, resolve)

    def _built(self, side: Side) -> PreparedSide:
        """Builds it, so that what cannot be installed is told once and not by every job."""
        pair, session, is_new = self.pair, self.session, side is not self.pair.old
        extended = self._extended(side)
        # A project's metadata may be made of its requirements files.
        origin = side.declared.origin
        files = {path: origin.content(path) for path in side.declared.listing.files if origin.commit}
        prepared = PreparedSide(
            session,
            label=side.name,
            words=f"the {side_words(side.name)} side",
            resolution=with_setuptools(pair, extended),
            variables=dict(side.env),
            private=session.settings.variables(is_new)[1],
            projects=session.workspaces.layout.projects(side.declared),
            files={**files, **self.upgraded_files} if is_new else files,
            notes=_added("--with", side.resolution, extended),
        )
        try:
            with prepared.environment().ready():
                return prepared
        except SetupError as failure:
            if not is_new or session.settings.to:
                check_entries(side.name, side.required, side.resolution.request, pair.pinner)
            cause = f"The {side_words(side.name)} side cannot be built. {failure}"
            raise SetupError(cause, failure.transcript) from None

    def _with_pytest(self, side: Side) -> PreparedSide:
        pair, plain, pytest = self.pair, self.prepared(side), self.pytest
        if pytest is None:
            return replace(plain)
        is_new = side is not pair.old
        like = self.prepared(pair.old if is_new else pair.new, is_new).resolution.versions
        wanted = [pytest, *(need for need in self._on_top() if need.name.startswith("pytest"))]
        try:
            extended = with_pytest(pair.pinner, plain.resolution, wanted, side.required.pins, like)
        except SetupError as failure:
            problem = f"Your tests need {pytest}, which cannot be added to {plain.words}"
            raise NoPytest(f"{problem}. {cause_of(failure)}") from None
        notes = [*plain.notes, *_added("your tests", plain.resolution, extended)]
        return replace(plain, resolution=extended, notes=notes)

    def _on_top(self) -> Sequence[Need]:
        return needs(self.session.settings.with_, self.session.facts)


def _added(purpose: str, base: Resolution, extended: Resolution) -> list[str]:
    before = base.versions
    added = [
        f"{name} {version}" for name, version in extended.versions.items() if before.get(name) != version
    ]
    return [f"Added for {purpose}: {', '.join(added)}"] if added else []
