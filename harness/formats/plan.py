"""The stored format: plan.json."""

import json
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, PlainValidator, StringConstraints

from harness.core.dates import parse_timestamp
from harness.core.errors import UsageError
from harness.core.model import Need, Python, Runner, Stack
from harness.core.selection import Selection
from harness.core.text import digest
from harness.formats.results import CaseSummary, CellName, Name
from harness.formats.stored import StoredFile, read_json, validated

PLAN_NAME = "plan.json"
_REMEDY = "Run `repro plan` again."

Version = Annotated[str, StringConstraints(pattern=r"^[0-9][A-Za-z0-9.+!_-]*$")]


class PlannedCell(CellName, frozen=True):
    """A cell of a plan, with its shard and its pins.

    A cell that will not execute has its reason in `skip` or `error`, in place of pins. The reason of one that
    is `too_large` is its runner's memory.
    """

    shard: int
    pins: dict[Name, Version] = {}
    urls: dict[Name, str] = {}
    skip: str | None = None
    error: str | None = None
    too_large: bool = False


class PlannedStack(BaseModel, frozen=True, defer_build=True):
    """A stack as a plan stores it, without the name that it is stored under."""

    group: str
    python: Python
    packages: tuple[Need, ...]
    as_of: Annotated[str, PlainValidator(parse_timestamp)] | None
    early_warning: bool = False

    @classmethod
    def of(cls, stack: Stack) -> Self:
        return cls(
            group=stack.group,
            python=stack.python,
            packages=stack.packages,
            as_of=stack.as_of,
            early_warning=stack.early_warning,
        )

    def to_stack(self, name: str) -> Stack:
        """Return the stack that this stands for, under the given name."""
        return Stack(
            name, self.group, self.python, self.packages, self.as_of, early_warning=self.early_warning
        )


class Shard(BaseModel, frozen=True, defer_build=True):
    """The share of a plan that one machine runs.

    `downloads` and `builds` digest what it installs and compiles, as keys for a CI server's caches.
    """

    number: int
    runner: Name
    labels: tuple[str, ...]
    cells: int
    seconds: int
    downloads: str
    builds: str


class Plan(StoredFile):
    """The contents of plan.json.

    `digest` covers the rest. With `id` in it, last night's results cannot pass for this plan's.

    `shard_count` is what was asked for; `shards` are those of them that have work. A plan that was joined
    from several has each runner's platform in `platforms`, and in `unplanned` the cells of the runners
    whose own plan did not arrive.
    """

    digest: str = ""
    id: str
    created: str
    platform: str
    facts: str
    selection: Selection
    shard_count: int
    shards: list[Shard]
    runners: list[Runner]
    stacks: dict[Name, PlannedStack]
    cases: dict[Name, CaseSummary]
    cells: list[PlannedCell]
    not_requested: list[CellName]
    platforms: dict[Name, str] = {}
    unplanned: list[CellName] = []

    def platform_of(self, runner: str) -> str:
        """Return the platform that the pins of this runner's cells are for."""
        return self.platforms.get(runner, self.platform)

    def with_large_cells_left_to_others(self) -> Self:
        """Skip each cell that is too large for its runner, if a runner of the same kind has it."""
        kinds = {runner.name: (self.platform_of(runner.name), runner.gpus) for runner in self.runners}
        holders = {
            (cell.case, cell.variant, cell.stack, kinds[cell.runner]): cell.runner
            for cell in self.cells
            if cell.skip is None and cell.error is None
        }
        cells = []
        for cell in self.cells:
            holder = holders.get((cell.case, cell.variant, cell.stack, kinds[cell.runner]))
            if cell.too_large and cell.error and holder:
                reason = f"{cell.error}; runner {holder} has it"
                cells.append(cell.model_copy(update={"skip": reason, "error": None}))
            else:
                cells.append(cell)
        return self.model_copy(update={"cells": cells})

    def sealed(self) -> Self:
        """Return the plan with its `digest` set."""
        return self.model_copy(update={"digest": _digest_of(json.loads(self.model_dump_json()))})

    def text(self) -> str:
        """Return the plan as it is written to its file."""
        return self.model_dump_json(indent=1) + "\n"


def plan_path(given: Path) -> Path:
    """Return the path of a plan, given either that or its folder."""
    if given.is_dir():
        return given / PLAN_NAME
    return given


def read_plan(given: Path) -> Plan:
    """Read a plan, and refuse one that was changed after it was written."""
    path = plan_path(given)
    data = read_json(path, _REMEDY)
    plan = validated(data, path, Plan, _REMEDY)
    assert isinstance(data, dict)
    if plan.digest != _digest_of(data):
        raise UsageError(f"was changed after it was written. {_REMEDY}", path)
    return plan


def _digest_of(data: dict[str, object]) -> str:
    """Digest the file's own keys, so that keys which a later release adds do not outdate it."""
    return digest({key: value for key, value in data.items() if key != "digest"})
