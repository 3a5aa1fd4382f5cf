"""The `repro run` command."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.program import command_words, program
from harness.cli.shared_options import jobs_option, out_option, selection_options
from harness.core.errors import ExitCode
from harness.formats.results import MAX_SHARDS
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, print_report, print_verdict
from harness.workflows.run import RunOptions, run


def _parse_shard(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    """Return the number of the shard and the count of shards in a text such as `2/4`."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", text)
    if match:
        number, count = map(int, match.groups())
        if 1 <= number <= count <= MAX_SHARDS:
            return number, count
    raise click.BadParameter(f"{text!r} is not a shard such as 2/4. Shards count from 1.")


@click.command("run", epilog="Example: repro run perreplica_conversion --stack reported")
@selection_options
@jobs_option
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each script N times.")
@click.option(
    "--new-interpreters",
    is_flag=True,
    envvar="REPRO_NEW_INTERPRETERS",
    help="Start Python anew for each script, and fork none from a warm interpreter.",
)
@click.option("--reuse", is_flag=True, help="Keep the results in --out whose inputs are unchanged.")
@click.option("--failed", is_flag=True, help="Rerun what did not pass in --out, and reuse the rest.")
@click.option(
    "--plan", type=click.Path(path_type=Path), metavar="FILE", help="Take cells and pins from `repro plan`."
)
@click.option(
    "--shard", metavar="I/N", callback=_parse_shard, help="Run the I-th of N parts, counting from 1."
)
@out_option
def command(**parameters: Any) -> ExitCode:
    """Run cases on their stacks. Default: all of them."""
    options = RunOptions(here=Path.cwd(), **parameters)
    console = make_console()
    finished = run(options, Progress(console))
    exit_code = ExitCode.INTERRUPTED if finished.interrupted else finished.results.exit_code
    rerun_command = _rerun_command(options, finished.backend)
    resume_command = _resume_command(options, rerun_command)
    print_report(console, finished.results, finished.folder, rerun_command, resume_command)
    print_verdict(console, finished.results, finished.folder, exit_code)
    return exit_code


def _rerun_command(options: RunOptions, backend: str) -> list[str]:
    """Return the command that runs cells as this run did, once a selection is added to it."""
    repeated: dict[str, object] = {"--matrix": options.matrix, "--plan": options.plan, "--out": options.out}
    if backend != "local":
        repeated["--backend"] = backend
    if options.repeat > 1:
        repeated["--repeat"] = options.repeat
    words = command_words("run", repeated)
    if options.new_interpreters:
        words.append("--new-interpreters")
    return words


def _resume_command(options: RunOptions, rerun_command: list[str]) -> list[str]:
    """Return the command that runs the cells which this run did not reach."""
    if not options.shard:
        return [*rerun_command, "--failed"]
    arguments = [word for word in sys.argv[1:] if word != "--failed"]
    return [*program(), *arguments, "--failed"]
