"""The options that are the gate's settings, which `upgrade` and `bisect` take too."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click

from harness.comparison.settings import Option
from harness.core.errors import ExitCode
from harness.probes.registry import AllSettings
from harness.project.default_out import default_out
from harness.project.loading import reports_folder

Command = Callable[..., ExitCode]
_PREFIX = "setting_"


class WithPytestArguments(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--upgrade a b` is `--upgrade a --upgrade b`, and only what follows `--` is pytest's."""
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["pytest-args"], spelled = tuple(args[end + 1 :]), list[str]()
        for word in args[:end]:
            continues = spelled[-2:-1] == ["--upgrade"] and not word.startswith("-")
            spelled += ["--upgrade", word] if continues else [word]
        return super().parse_args(ctx, spelled)


def settings_options(
    only: Collection[str] | None = None, texts: Mapping[str, str] = {}
) -> Callable[[Command], Command]:
    """`texts` replace the help of those that mean something else to the command."""

    def decorate(function: Command) -> Command:
        for field in reversed(AllSettings.model_fields.values()):
            name, option = (
                str(field.alias),
                next((one for one in field.metadata if isinstance(one, Option)), None),
            )
            if option is None or (only is not None and name not in only):
                continue
            target, text = _PREFIX + name.replace("-", "_"), texts.get(name, option.help)
            if option.metavar is None:
                opposite = name.removeprefix("no-") if name.startswith("no-") else f"no-{name}"
                add = click.option(f"--{name}/--{opposite}", target, default=None, help=text)
            else:
                many = isinstance(field.default, list | dict)
                kind = field.annotation if field.annotation in (int, float) else str
                add = click.option(
                    f"--{name}", target, metavar=option.metavar, multiple=many, type=kind, help=text
                )
            function = add(function)
        return function

    return decorate


def as_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, under their keys."""
    for_pytest = click.get_current_context().meta.get("pytest-args")
    return {
        name.removeprefix(_PREFIX).replace("_", "-"): list(value) if isinstance(value, tuple) else value
        for name, value in given.items()
        if name.startswith(_PREFIX) and value not in (None, ())
    } | ({"pytest-args": list(for_pytest)} if for_pytest else {})


def reports_of(out: Path | None, matrix: Path | None) -> Path:
    if out:
        return out.absolute()
    if matrix:
        return default_out(matrix.absolute().parent)
    return reports_folder()
