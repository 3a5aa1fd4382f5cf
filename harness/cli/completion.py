"""The `repro completion` command, and the names that a shell offers as completions."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from harness.core.errors import ExitCode, UsageError
from harness.core.model import REPORTED
from harness.project.loading import Project, load_project

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


@click.command("completion", epilog='Example, for ~/.bashrc: eval "$(repro completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> ExitCode:
    """Print the script that completes commands, options, cases and stacks in a shell."""
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "repro", "_REPRO_COMPLETE").source())
    return ExitCode.OK


def _completer(names_in: Callable[[Project], Iterable[str]]) -> Completer:
    """Return a click completer that offers the names which `names_in` finds in the project."""

    def complete(context: click.Context, _: click.Parameter, prefix: str) -> list[str]:
        # An error would be printed into the line that is being typed.
        with contextlib.suppress(UsageError):
            project = load_project(context.params.get("matrix"), here=Path.cwd(), for_lookup=True)
            return sorted({name for name in names_in(project) if name.startswith(prefix)})
        return []

    return complete


case_names = _completer(lambda project: project.scripts)
stack_names = _completer(lambda project: [REPORTED, *(group.name for group in project.groups)])
runner_names = _completer(lambda project: (runner.name for runner in project.runners))
variant_names = _completer(
    lambda project: (variant.name for case in project.cases for variant in case.variants)
)
