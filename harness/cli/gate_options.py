"""The options that are the gate's settings, some of which `bisect` takes too."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import click

from harness.core.errors import ExitCode

Command = Callable[..., ExitCode]
_PREFIX = "setting_"
# Each is also a key of [tool.repro.gate]. A metavar with dots may be given more than once.
_OPTIONS = (
    ("from", "SIDE", "The old side: a dependency file, git:REV:FILE or env:PATH. Default: your file."),
    ("to", "SIDE", "The new side. Without it or --upgrade, your file is compared with its last commit."),
    ("upgrade", "SPEC...", "Make the new side as pip or uv would, with this requirement."),
    ("hold", "NAME...", "A package that --upgrade may not move."),
    ("without", "NAME...", "An entry to leave out; may be a glob."),
    ("python", "V", "Default: the one that your repository names, or the newest that the pins suit."),
    ("to-python", "V", "The new side's Python. It makes a new side by itself too."),
    ("from-date", "D", "Fill in the old side as of this day. Default: its last commit, or its newest pin."),
    ("to-date", "D", "Default: today."),
    ("package", "NAME", "A member of a uv workspace."),
    ("group", "NAME...", "A dependency group, beyond the default ones."),
    ("extra", "NAME...", "An extra of your project."),
    ("tests", "PATH...", "Your pytest suite. Arguments after -- go to pytest."),
    ("model", "PATH...", "A .keras, .h5 or .tflite file or a SavedModel, whose outputs are compared."),
    ("model-import", "MODULE...", "A module of yours that defines a model's layers."),
    ("inputs", "FILE...", "An .npz of inputs: one for all models, or one for each."),
    ("rtol", "X", "The models' relative tolerance. Default: 1e-4."),
    ("atol", "X", "The models' absolute tolerance. Default: 1e-5."),
    ("check", "COMMAND...", "A shell command that has to keep working."),
    ("with", "SPEC...", "A package that your tests, models or checks need on top."),
    ("timeout", "SECONDS", "For one run of your tests, a model or a check. Default: 1800."),
    ("network", None, "Let your tests and checks use the network."),
    (
        "env",
        "NAME[=VALUE]...",
        "A variable for both sides. Without a value it is yours, and no case gets it.",
    ),
    ("to-env", "NAME[=VALUE]...", "A variable for the new side alone."),
    ("source", "DIR", "Your code, for its imports and for which bugs it can meet. Default: this folder."),
    ("project", "DIR...", "A project of yours to install. Default: the one that the dependency file is in."),
    ("accept", "NAME...", "A finding that does not count; may be a glob."),
    ("strict", None, "Block on a bug that your code does not seem to use, too."),
    ("runner", "NAME", "Default: cpu."),
    ("backend", "NAME", "local (default) or docker."),
    ("repeat", "N", "Run each case N times."),
)
_TYPES = {"X": float, "SECONDS": float, "N": int}


def settings_options(
    only: Collection[str] | None = None, texts: Mapping[str, str] = {}
) -> Callable[[Command], Command]:
    """`texts` replace the help of those that mean something else to the command."""

    def decorate(function: Command) -> Command:
        for name, metavar, text in reversed([one for one in _OPTIONS if only is None or one[0] in only]):
            target, text = _PREFIX + name.replace("-", "_"), texts.get(name, text)
            if metavar is None:
                option = click.option(f"--{name}/--no-{name}", target, default=None, help=text)
            else:
                many, kind = metavar.endswith("..."), _TYPES.get(metavar, str)
                option = click.option(
                    f"--{name}", target, metavar=metavar.rstrip("."), multiple=many, type=kind, help=text
                )
            function = option(function)
        return function

    return decorate


def as_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, under their keys."""
    return {
        name.removeprefix(_PREFIX).replace("_", "-"): list(value) if isinstance(value, tuple) else value
        for name, value in given.items()
        if name.startswith(_PREFIX) and value not in (None, ())
    }
