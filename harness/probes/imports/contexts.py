"""Tells from the processes so far in which programs an import passes, if it fails in only some orders."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.analysis.imports.statements import Import, SetVariable
from harness.probes.imports.processes import Process


class ImportContext(NamedTuple):
    """What a process has done before an import."""

    variables: tuple[SetVariable, ...]
    packages: frozenset[str]

    @classmethod
    def of(cls, imported: Import, process: Process) -> "ImportContext":
        before = process[: process.index(imported)]
        return cls(
            tuple(step for step in before if isinstance(step, SetVariable)),
            frozenset(step.package for step in before if isinstance(step, Import)),
        )

    def is_within(self, other: "ImportContext") -> bool:
        return self.variables == other.variables and self.packages <= other.packages


class SoundContexts:
    """The contexts in which one import can be taken to pass.

    It passes between two that it has passed in: it needs nothing beyond the smaller one, and nothing in the
    larger one hurts it. Nothing is taken for granted of an import that has been seen to break that rule.
    """

    def __init__(self, passed_in: Iterable[ImportContext], failed_in: Iterable[ImportContext]) -> None:
        self._passed_in = set(passed_in)
        if any(context in self for context in failed_in):
            self._passed_in = set()

    def __contains__(self, context: ImportContext) -> bool:
        has_enough = any(smaller.is_within(context) for smaller in self._passed_in)
        return has_enough and any(context.is_within(larger) for larger in self._passed_in)
