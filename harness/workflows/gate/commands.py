"""The commands that a report suggests: to bisect or reduce a finding, and to gate again. It runs nothing."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.comparison.finding import Finding
from harness.comparison.settings import Settings
from harness.core.errors import shown
from harness.formats.gate import PINS_NAMES, WayThrough
from harness.system.secrecy import looks_secret


def bisect_command(
    finding: Finding, program: Sequence[str], settings: Settings, out: Path, commit: str | None = None
) -> str | None:
    """Return the command, or None if there is no good end, or if the sides differ in their variables.

    It runs the new side's source, which is that of the `commit` or else the folder.
    """
    fails_otherwise = finding.before == "reproduced" and finding.after == "broken"
    has_a_good_end = finding.before in ("clean", "passed") or fails_otherwise
    if finding.category != "introduced" or not has_a_good_end or not finding.bisection or settings.to_env:
        return None
    variables = _without_secrets(settings.env)
    shared = settings.unusual("runner", "backend")
    if finding.kind.is_known_bug:
        # A case gets none of the user's own variables.
        variables = [variable for variable in variables if "=" in variable]
    else:
        shared += settings.unusual("with_", "source", "timeout", "network")
        if commit:
            shared.append(f"--from-source=git:{commit[:12]}")
    ends = ["--good-lock", shown(out / PINS_NAMES["from"]), "--bad-lock", shown(out / PINS_NAMES["to"])]
    return shlex.join(
        [*program, *finding.bisection, *ends, *(f"--env={name}" for name in variables), *shared]
    )


def reduce_command(finding: Finding, program: Sequence[str], settings: Settings, out: Path) -> str | None:
    """Return the command for a script that runs alone, if the sides differ in their pins alone."""
    if not finding.script or settings.to_env:
        return None
    script = Path(finding.script)
    name = re.sub(r"[^A-Za-z0-9]+", "_", script.stem).strip("_")[:70]
    sides = ["--good", shown(out / PINS_NAMES["from"]), "--bad", shown(out / PINS_NAMES["to"])]
    return shlex.join([*program, f"{name}_breaks".lstrip("_"), f"--from={script}", "--reduce", *sides])


def gate_command(
    way: WayThrough, program: Sequence[str], settings: Settings, typed: Mapping[str, Any]
) -> str | None:
    """Return the gate that was `typed`, with these workarounds. With --to, the team changes that file."""
    if settings.to and way.add:
        return None
    variables = [f"{name}={value}" for name, value in way.env.items()]
    options = {**typed, "to-env": [*settings.to_env, *variables]}
    if way.add:
        options["upgrade"] = [*settings.upgrade, *way.add]
    return command_of(program, options)


def command_of(program: Sequence[str], options: Mapping[str, Any]) -> str:
    """Return the command with these options, which are under the names of their keys."""
    switches = []
    valued = []
    for key, value in options.items():
        if isinstance(value, bool):
            switches.append(f"--{key}" if value else f"--no-{key}".replace("--no-no-", "--"))
        elif key in ("env", "to-env"):
            valued += [f"--{key}={variable}" for variable in _without_secrets(value)]
        elif key != "pytest-args":
            values = value if isinstance(value, list) else [value]
            valued += [f"--{key}={entry}" for entry in values]
    for_pytest = ["--", *options["pytest-args"]] if options.get("pytest-args") else []
    return shlex.join([*program, *switches, *valued, *for_pytest])


def settling_command(
    program: Sequence[str], typed: Mapping[str, Any], settings: Settings, suggested: Sequence[str]
) -> str:
    """Return the command that was typed, with one more option that runs some of the team's calls."""
    running = (option for option in suggested if not option.startswith("--model"))
    flag, value = shlex.split(next(running, "--script YOUR_SCRIPT.py"))
    key = flag.removeprefix("--")
    return command_of(program, {**typed, key: [*getattr(settings, key), value]})


def _without_secrets(variables: Iterable[str]) -> list[str]:
    """Return each secret by its name alone, so that it is taken from the shell that runs the command."""
    safe = []
    for variable in variables:
        name, _, value = variable.partition("=")
        safe.append(name if looks_secret(name, value) else variable)
    return safe
