"""Turning sides, which are values, into places to run things. Each is made once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from harness.analysis.edits.edit import SourceEdit, edit_between
from harness.comparison.additions import Additions, Completed
from harness.comparison.code import SideCode
from harness.comparison.layout import Layout, layout_of
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.session import Session
from harness.comparison.workspace import Statements, Workspace
from harness.core.errors import SetupError
from harness.core.model import Need
from harness.depfiles.reading import DeclaredSide
from harness.sides.resolving import check_entries
from harness.sides.side import Side, side_words
from harness.system.threads import Once

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workbench:
    """Builds each side and reads its code, and keeps what is known of it for any number of comparisons."""

    session: Session
    # The dependency files that were named, which say what part of a repository is gated.
    declared: Sequence[DeclaredSide]
    read_code: Callable[[Layout], SideCode]
    # A bisection has none, since it resolves each of its environments whole.
    additions: Additions | None = None
    _results: Once[Any] = field(default_factory=Once)

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return what `compute` gives, and keep that, or its failure, for later calls with this key."""
        value: Value = self._results.get(key, compute)
        return value

    def layout(self, side: Side) -> Layout:
        tree = side.source
        return self.once(
            ("layout", tree.code_key), lambda: layout_of(self.session.settings, self.declared, tree)
        )

    def code(self, side: Side) -> SideCode:
        return self.once(("code", side.source.code_key), lambda: self.read_code(self.layout(side)))

    def edit(self, old: Side, new: Side) -> SourceEdit:
        return self.once(("edit", old.source.code_key, new.source.code_key), lambda: edit_between(old, new))

    def prepared(self, side: Side) -> PreparedSide:
        """Return the side, built, for jobs that need no pytest. Raises SetupError."""
        return self.once(("prepared", side.key), lambda: self._built(side))

    def prepared_in_folder(
        self, side: Side, pytest: Need | None, traced: Callable[[], Statements]
    ) -> PreparedSide:
        """Return the side for the probes that share one view of the team's folder. Raises SetupError."""

        def prepare() -> PreparedSide:
            prepared = self.prepared(side)
            if pytest and self.additions:
                completed = self.additions.for_tests(side, pytest)
                prepared = replace(prepared, resolution=completed.resolution, notes=completed.notes)
            return replace(prepared, traced=traced())

        return self.once(("in folder", side.key), prepare)

    def shared_workspace(self, side: Side) -> Workspace | None:
        """Return the view in which the team's tests and checks first ran on this side, if they did."""
        prepared: PreparedSide | None = self._results.get_if_computed(("in folder", side.key))
        return prepared.used_workspace() if prepared else None

    def discard_workspaces(self, side: Side) -> None:
        """Remove its views of the team's folder, so that whatever runs on it next starts from a clean one."""
        for prepared in self._known(side):
            prepared.discard_workspace()

    def identities(self, side: Side) -> list[str]:
        """Return the identities of the environments that were built for this side."""
        return [prepared.environment().identity() for prepared in self._known(side)]

    def _known(self, side: Side) -> list[PreparedSide]:
        known = [self._results.get_if_computed((purpose, side.key)) for purpose in ("prepared", "in folder")]
        return [prepared for prepared in known if prepared]

    def _built(self, side: Side) -> PreparedSide:
        """Build the side at once, so that what cannot be installed is reported once and not by every job."""
        settings = self.session.settings
        completed = self.additions.for_any_job(side) if self.additions else Completed(side.resolution)
        layout = self.layout(side)
        prepared = PreparedSide(
            self.session,
            label=side.name,
            words=side.words,
            resolution=completed.resolution,
            layout=layout,
            variables=dict(side.env),
            private=settings.variables(new_side=side.name != "from").named,
            projects=layout.projects(side.declared),
            dependency_files=side.source.dependency_files,
            notes=completed.notes,
        )
        try:
            with prepared.environment().ready():
                return prepared
        except SetupError as failure:
            if not self.additions:
                raise
            has_its_own_file = side.name == "from" or settings.to
            if has_its_own_file:
                check_entries(side.name, side.required, side.resolution.request, self.additions.pair.pinner)
            cause = f"The {side_words(side.name)} side cannot be built. {failure}"
            raise SetupError(cause, failure.transcript) from None
