"""The `repro prove-gpu` command."""

import tempfile
from pathlib import Path

import click

from harness.cli.shared_options import backend_option
from harness.core.errors import ExitCode
from harness.guest.gpu_check import FRAMEWORKS
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.system.cache import using_cache
from harness.workflows.prove_gpu import prove_gpu


@click.command(
    "prove-gpu",
    epilog="Exits 1 if a step fails, and 3 if none can run.\n\nExample: repro prove-gpu --backend current",
)
@click.option(
    "--framework",
    "frameworks",
    type=click.Choice(list(FRAMEWORKS)),
    multiple=True,
    help="Default: tensorflow, or on the current backend all that are installed.",
)
@backend_option
def command(frameworks: tuple[str, ...], backend: str | None) -> ExitCode:
    """Prove that cells really run on this machine's GPU."""
    console = make_console()
    progress = Progress(console)
    logs = Path(tempfile.mkdtemp(prefix="repro-gpu-"))
    with using_cache(), progress.showing():
        steps = list(prove_gpu(backend or "local", frameworks, logs, Path.cwd(), progress))
    for step in steps:
        if step.failure:
            say(console, f"failed  {step.framework}: {step.claim}", "bold red")
            say(console, f"        {step.failure}")
            say(console, f"        log: {step.log}")
        else:
            say(console, f"ok      {step.framework}: {step.claim}")
    if any(step.failure for step in steps):
        say(console, "The GPU runner is not proved.", "bold red")
        return ExitCode.FAILED
    say(console, f"The GPU runner works. Logs: {logs}")
    return ExitCode.OK
