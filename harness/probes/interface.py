"""What a probe is: one way to compare two sides, such as by the team's imports or by its tests.

A probe has no state, and knows of no other probe. Most only say how to observe one side: see observing.py.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.settings import Settings
from harness.core.model import Need
from harness.formats.gate import FindingRecord
from harness.formats.kinds import Kind


class Probe:
    """The base of all probes. What is worth keeping between calls goes to the workbench, or to a side."""

    # The kind of its findings, with their noun, cost and rank.
    kind: ClassVar[Kind]
    # What the log says that it compares, such as `your tests`. A quick one needs no line.
    subject: ClassVar[str] = ""
    # Its fields become options of the gate, and keys of [tool.repro.gate].
    settings_class: ClassVar[type[Settings]] = Settings
    # One that follows up runs after those that do not, and finds all that is known in `comparison.evidence`.
    follows_up: ClassVar[bool] = False

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        """Return the probe as the gate's settings ask for it, or None if it has nothing to do."""
        return cls()

    def pytest(self) -> Need | None:
        """Return the pytest that it runs, if any."""
        return None

    def head_start(self, comparison: Comparison) -> None:
        """Do early the work that can run beside other probes, so that `compare` finds it done."""

    def compare(self, comparison: Comparison) -> Evaluation:
        """Return what it finds. Raises SetupError if there is nothing to compare with."""
        raise NotImplementedError

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Look again at findings of its kind that blocked, as quickly as it can, for --failed.

        What it cannot tell, it leaves out. The whole gate follows if nothing is `introduced`.
        """
        return self.compare(comparison)
