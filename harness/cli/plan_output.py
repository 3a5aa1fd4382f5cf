"""The output of `repro plan`: a summary for people, and job matrices for GitHub Actions."""

import json
import math
from collections.abc import Iterable

from harness.core.model import CellKey, Runner, cell_label
from harness.core.text import counted
from harness.formats.plan import Plan


def summary_lines(plan: Plan) -> list[str]:
    """Return lines on each shard, and on the cells that the plan knows will not run."""
    lines = [
        f"Shard {shard.number} ({shard.runner}): {counted(shard.cells, 'cell')}, "
        f"about {math.ceil(shard.seconds / 60)} min"
        for shard in plan.shards
    ]
    if len(plan.shards) < plan.shard_count:
        lines.append(
            f"Only {len(plan.shards)} of the {plan.shard_count} shards have work, because an environment's "
            "cells stay together. The others need not be run."
        )
    cells_by_error: dict[str, list[CellKey]] = {}
    for cell in plan.cells:
        if cell.error is not None:
            cells_by_error.setdefault(cell.error, []).append(cell.key)
    for reason, keys in cells_by_error.items():
        lines.append(f"{counted(len(keys), 'cell')} will be `error`, such as {cell_label(keys[0])}: {reason}")
    for runner in dict.fromkeys(cell.runner for cell in plan.unplanned):
        lines.append(f"The plan of runner {runner} is missing, so its cells will be `error`.")
    for runner in dict.fromkeys(cell.runner for cell in plan.not_requested):
        lines.append(f"Runner {runner} is not requested.")
    return lines


def matrix_of_runners(runners: Iterable[Runner]) -> str:
    """Return a GitHub matrix with one job for each runner."""
    jobs = [{"runner": runner.name, "labels": _labels(runner), "gpus": runner.gpus} for runner in runners]
    return json.dumps({"include": jobs})


def matrix_of_shards(plan: Plan) -> str:
    """Return a GitHub matrix with one job for each shard."""
    runners = {runner.name: runner for runner in plan.runners}
    jobs = [
        {
            "number": shard.number,
            "shard": f"{shard.number}/{len(plan.shards)}",
            "runner": shard.runner,
            "labels": _labels(runners[shard.runner]),
            "downloads": shard.downloads,
            "builds": shard.builds,
        }
        for shard in plan.shards
    ]
    return json.dumps({"include": jobs})


def _labels(runner: Runner) -> tuple[str, ...]:
    """Return the `runs-on` labels of a runner's jobs."""
    if runner.labels:
        return runner.labels
    return ("self-hosted", "gpu") if runner.gpus else ("ubuntu-latest",)
