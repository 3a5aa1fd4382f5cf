"""repro completion, and the names that a shell is offered."""

import contextlib
from collections.abc import Callable, Iterable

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


def _offering(names: Callable[[Project], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
        # An error would be printed into the line that is being typed.
        with contextlib.suppress(UsageError):
            project = load_project(context.params.get("matrix"), for_lookup=True)
            return sorted({name for name in names(project) if name.startswith(begun)})
        return []

    return complete


case_names = _offering(lambda project: project.scripts)
stack_names = _offering(lambda project: [REPORTED, *(group.name for group in project.groups)])
runner_names = _offering(lambda project: (runner.name for runner in project.runners))
variant_names = _offering(lambda project: (one.name for case in project.cases for one in case.variants))
