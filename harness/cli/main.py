"""The `repro` command, and the one place where failures become messages and exit codes."""

import contextlib
import importlib
import io
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

import click

from harness.core.errors import ExitCode, SetupError, UsageError, suggestion
from harness.core.garbage_collection import never_collected
from harness.core.message_paths import shorten_paths_from
from harness.core.text import without_ci_commands

COMMANDS = (
    "run",
    "gate",
    "upgrade",
    "bisect",
    "diagnose",
    "show",
    "list",
    "init",
    "new",
    "check",
    "lock",
    "render",
    "plan",
    "report",
    "shell",
    "doctor",
    "prove-gpu",
    "clean",
    "completion",
)


class _LazyGroup(click.Group):
    """A group that imports only the command that was asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"no command {cmd_name!r}. {suggestion(cmd_name, COMMANDS)}")
        with never_collected():
            module = importlib.import_module(f"harness.cli.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(
    cls=_LazyGroup,
    epilog="Example: repro run jinja_soft_unicode --stack reported",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="repro-matrix")
def repro() -> None:
    """Run documented bugs across a version matrix, and say for each cell whether that very bug is there."""


def main() -> NoReturn:
    """Run the command line, and exit with its code. SIGTERM and SIGHUP act as Ctrl-C does."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Help and `repro clean` work even in a folder that has been removed.
    with contextlib.suppress(OSError):
        shorten_paths_from(Path.cwd())
    try:
        sys.exit(repro(prog_name="repro", standalone_mode=False))
    except click.ClickException as failure:
        failure.show()
        sys.exit(ExitCode.USAGE)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", ExitCode.INTERRUPTED)
    except UsageError as failure:
        _fail(str(failure), ExitCode.USAGE)
    except (SetupError, OSError) as failure:
        _fail(str(failure), ExitCode.INCONCLUSIVE)
    except Exception:
        # Python's own exit code for this is 1, which would read as a verdict.
        traceback.print_exc()
        _fail("the harness itself failed, which is a bug in it", ExitCode.INCONCLUSIVE)


def _fail(message: str, code: ExitCode) -> NoReturn:
    with contextlib.suppress(OSError):
        click.echo(f"error: {without_ci_commands(message)}", err=True)
    sys.exit(code)
