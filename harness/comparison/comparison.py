"""What a probe is given: two sides, and the means to run things on them."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, field

from harness.analysis.edits.edit import SourceEdit
from harness.analysis.names.conditions import Branches
from harness.comparison.code import SideCode
from harness.comparison.edited_files import EditedFiles
from harness.comparison.evaluation import Evaluation
from harness.comparison.moved_calls import MovedCalls, moved_calls
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.session import Session
from harness.comparison.workbench import Workbench
from harness.comparison.workspace import Statements
from harness.core.errors import SetupError
from harness.core.model import Need
from harness.sides.side import Side


@dataclass(frozen=True)
class Comparison:
    """An old side beside a new one. It is a value: all that is kept of a side is on the workbench."""

    workbench: Workbench
    old: Side
    new: Side
    # A search asks only for the findings with these names. It takes a new failure without a rerun.
    only: Collection[str] | None = None
    # Whether what the new side writes is copied to `written/`.
    keeps_written_files: bool = False
    # Whether a script or a test that fails is looked into further, for a reader of the report.
    names_later_breaks: bool = False
    # Whether what cannot let the upgrade pass is given as much time as what can, as --explain asks.
    takes_its_time: bool = False

    # `evaluate` fills in the last two. This is the pytest that its probes run, if any.
    pytest: Need | None = None
    # For a probe that `follows_up`: all that the other probes have shown.
    evidence: Evaluation = field(default_factory=Evaluation)

    @property
    def session(self) -> Session:
        return self.workbench.session

    @property
    def code(self) -> SideCode:
        """The new side's code, which is what the team will run."""
        return self.workbench.code(self.new)

    @property
    def old_code(self) -> SideCode:
        """The old side's code. Without an `edit` that is the new side's, which is then read only once."""
        return self.edited_files.old_code if self.edit else self.code

    @property
    def edited_files(self) -> EditedFiles:
        """The files of code that the edit has touched. Ask only if there is an `edit`."""
        key = (EditedFiles, self.old.source.code_key, self.new.source.code_key)
        return self.workbench.once(
            key, lambda: EditedFiles(self.edit, self.workbench.code(self.old), self.code)
        )

    def code_on(self, side: PreparedSide) -> SideCode:
        """Return the code that one of the two sides has."""
        if self.edit and side.layout.tree.code_key == self.old.source.code_key:
            return self.old_code
        return self.code

    @property
    def edit(self) -> SourceEdit:
        """How the new side's source differs from the old side's. It is false if they are the same."""
        return self.workbench.edit(self.old, self.new)

    def wants(self, name: str) -> bool:
        """Return whether a finding with this name is asked for."""
        return self.only is None or name in self.only

    def is_blocked_already(self) -> bool:
        """Return whether the evidence blocks a whole gate, whatever the probes that follow up will find."""
        if self.only is not None or self.session.settings.accept:
            return False
        return bool(self.evidence.findings_in("introduced"))

    def prepared(self, side: Side) -> PreparedSide:
        """Return one of the two sides, built. Raises SetupError."""
        return self.workbench.prepared(side)

    def prepared_in_folder(self, side: Side) -> PreparedSide:
        """Return one of the two sides with pytest, and with the view that tests and checks share."""
        # Only the new side's lines are read, but tracing takes time, and a test may have a time limit.
        return self.workbench.prepared_in_folder(side, self.pytest, self.statements_to_trace)

    def new_branches(self) -> Branches:
        """Return the branches that the new side takes.

        It is built if it has to be asked. Raises SetupError.
        """
        if not self.code.library_uses.checks:
            return Branches(self.new.python)
        return self.code.version_checks.branches(self.prepared(self.new), self.prepared(self.old))

    def old_branches(self) -> Branches:
        """Return the branches that the old side takes in its own code. Raises SetupError."""
        if not self.old_code.library_uses.checks:
            return Branches(self.old.python)
        return self.old_code.version_checks.branches(self.prepared(self.old), self.prepared(self.new))

    def moved_calls(self) -> MovedCalls:
        """Return the team's calls into the packages that differ between the sides."""
        return self.workbench.once(("moved calls", self.old.key, self.new.key), self._find_moved_calls)

    def statements_to_trace(self) -> Statements:
        """Return the statements with those calls. Only a whole gate says which of them did not run."""
        return self.moved_calls().statements if self.only is None else {}

    def _find_moved_calls(self) -> MovedCalls:
        branches = Branches(self.new.python)
        sides = [self.prepared(self.old)]
        # A search also asks about sides that cannot be built.
        with contextlib.suppress(SetupError):
            branches = self.new_branches()
            if self.edit:
                # An edit may call into packages that only the new side has.
                sides.append(self.prepared(self.new))
        uses = self.code.library_uses.uses
        return moved_calls(sides, self.old.versions, self.new.versions, uses, branches)
