"""The options that are the gate's settings, which `upgrade` and `bisect` take too."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click
from pydantic.fields import FieldInfo

from harness.comparison.settings import Option
from harness.core.errors import ExitCode
from harness.probes.registry import AllSettings
from harness.project.default_out import default_out
from harness.project.loading import reports_folder

Command = Callable[..., ExitCode]
# Sets the parameters that are settings apart from a command's own.
_PREFIX = "setting_"
_PYTEST_ARGUMENTS = "pytest-args"


class WithPytestArguments(click.Command):
    """A command that leaves whatever follows `--` to pytest."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Set pytest's arguments aside, and read `--upgrade a b` as `--upgrade a --upgrade b`."""
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_PYTEST_ARGUMENTS] = tuple(args[end + 1 :])
        own_arguments: list[str] = []
        for word in args[:end]:
            follows_an_upgrade = own_arguments[-2:-1] == ["--upgrade"]
            if follows_an_upgrade and not word.startswith("-"):
                own_arguments.append("--upgrade")
            own_arguments.append(word)
        return super().parse_args(ctx, own_arguments)


def settings_options(
    only: Collection[str] | None = None, help_texts: Mapping[str, str] = {}
) -> Callable[[Command], Command]:
    """Return a decorator that gives a command an option for each of the gate's settings, or `only` these.

    `help_texts` replace the help of the settings that mean something else to the command.
    """

    def decorate(command: Command) -> Command:
        for field in reversed(AllSettings.model_fields.values()):
            name = str(field.alias)
            option = next((marker for marker in field.metadata if isinstance(marker, Option)), None)
            if option is None or (only is not None and name not in only):
                continue
            add_option = _click_option(name, field, option.metavar, help_texts.get(name, option.help))
            command = add_option(command)
        return command

    return decorate


def _click_option(
    name: str, field: FieldInfo, metavar: str | None, help_text: str
) -> Callable[[Command], Command]:
    """Return the click option of one setting. A setting without a metavar is a pair of flags."""
    parameter = _PREFIX + name.replace("-", "_")
    if metavar is None:
        opposite = name.removeprefix("no-") if name.startswith("no-") else f"no-{name}"
        return click.option(f"--{name}/--{opposite}", parameter, default=None, help=help_text)
    multiple = isinstance(field.default, list | dict)
    value_type = field.annotation if field.annotation in (int, float) else str
    return click.option(
        f"--{name}", parameter, metavar=metavar, multiple=multiple, type=value_type, help=help_text
    )


def given_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that were given on the command line, under their keys in `[tool.repro.gate]`."""
    settings = {}
    for parameter, value in options.items():
        if parameter.startswith(_PREFIX) and value not in (None, ()):
            key = parameter.removeprefix(_PREFIX).replace("_", "-")
            settings[key] = list(value) if isinstance(value, tuple) else value
    pytest_arguments = click.get_current_context().meta.get(_PYTEST_ARGUMENTS)
    if pytest_arguments:
        settings[_PYTEST_ARGUMENTS] = list(pytest_arguments)
    return settings


def chosen_out_folder(out: Path | None, matrix: Path | None) -> Path:
    """Return the folder for the reports, given --out and --matrix."""
    if out:
        return out.absolute()
    if matrix:
        return default_out(matrix.absolute().parent)
    return reports_folder(Path.cwd())
