"""repro run"""

import re
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.program import program, typed_command
from harness.cli.selection import jobs_option, out_option, selection_options
from harness.core.errors import ExitCode
from harness.formats.results import MAX_SHARDS
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, print_report, print_verdict
from harness.workflows.run import RunOptions, run


def _shard(_: click.Context, __: click.Parameter, typed: str | None) -> tuple[int, int] | None:
    if typed is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", typed)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise click.BadParameter(f"{typed!r} is not a shard such as 2/4. Shards count from 1.")
    return int(found[1]), int(found[2])


@click.command("run", epilog="Example: repro run perreplica_conversion --stack reported")
@selection_options
@jobs_option
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each script N times.")
@click.option("--reuse", is_flag=True, help="Keep the results in --out whose inputs are unchanged.")
@click.option("--failed", is_flag=True, help="Rerun what did not pass in --out, and reuse the rest.")
@click.option(
    "--plan", type=click.Path(path_type=Path), metavar="FILE", help="Take cells and pins from `repro plan`."
)
@click.option("--shard", metavar="I/N", callback=_shard, help="Run the I-th of N parts, counting from 1.")
@out_option
def command(**given: Any) -> ExitCode:
    """Run cases on their stacks. Default: all of them."""
    options, console = RunOptions(**given), make_console()
    done = run(options, Progress(console))
    code = ExitCode.INTERRUPTED if done.interrupted else done.results.exit_code
    kept = {"--matrix": options.matrix, "--plan": options.plan, "--out": options.out}
    changed = {
        "--backend": done.backend != "local" and done.backend,
        "--repeat": options.repeat > 1 and options.repeat,
    }
    again = typed_command("run", {**kept, **changed})
    whole_command = [*program(), *(word for word in sys.argv[1:] if word != "--failed")]
    resume = [*(whole_command if options.shard else again), "--failed"]
    print_report(console, done.results, done.folder, again, resume)
    print_verdict(console, done.results, done.folder, code)
    return code
