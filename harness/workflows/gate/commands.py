"""The commands that a report suggests: to bisect or reduce a finding, and to gate a way through. Pure."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.comparison.settings import Settings
from harness.core.errors import shown
from harness.formats.gate import PINS_NAMES, Finding, WayThrough
from harness.probes.interface import Compared
from harness.system.secrecy import looks_secret


def bisect_command(found: Compared, program: Sequence[str], settings: Settings, out: Path) -> str | None:
    """None where there is no good end, or where the sides differ in more than their pins."""
    finding, own = found.finding, found.finding.kind != "case"
    ran = finding.before in ("clean", "passed") or (finding.before, finding.after) == ("reproduced", "broken")
    if found.category != "introduced" or not ran or not found.bisection or settings.to_env:
        return None
    ends = ["--good-lock", shown(out / PINS_NAMES["from"]), "--bad-lock", shown(out / PINS_NAMES["to"])]
    variables = [f"--env={one}" for one in _without_secrets(settings.env) if own or "=" in one]
    shared = settings.unusual("runner", "backend", *["with_", "source", "timeout", "network"] * own)
    return shlex.join([*program, *found.bisection, *ends, *variables, *shared])


def reduce_command(finding: Finding, program: Sequence[str], settings: Settings, out: Path) -> str | None:
    """For a script that runs alone, between sides that differ in their pins alone."""
    script = Path(finding.name)
    if finding.kind != "script" or script.suffix != ".py" or not script.is_file() or settings.to_env:
        return None
    name = re.sub(r"[^A-Za-z0-9]+", "_", script.stem).strip("_")[:70]
    sides = ["--good", shown(out / PINS_NAMES["from"]), "--bad", shown(out / PINS_NAMES["to"])]
    return shlex.join([*program, f"{name}_breaks".lstrip("_"), f"--from={script}", "--reduce", *sides])


def gate_command(
    way: WayThrough, program: Sequence[str], settings: Settings, typed: Mapping[str, Any]
) -> str | None:
    """`typed` are the options that this gate was given. With --to, the team changes that file."""
    if settings.to and way.add:
        return None
    to_env = [*settings.to_env, *(f"{name}={value}" for name, value in way.env.items())]
    given = {**typed, "to-env": to_env, **({"upgrade": [*settings.upgrade, *way.add]} if way.add else {})}
    return command_of(program, given)


def command_of(program: Sequence[str], options: Mapping[str, Any]) -> str:
    given = dict(options)
    given |= {key: _without_secrets(given[key]) for key in ("env", "to-env") if key in given}
    for_pytest = given.pop("pytest-args", [])
    flags = [_switch(key, value) for key, value in given.items() if isinstance(value, bool)]
    valued = {
        key: value if isinstance(value, list) else [value]
        for key, value in given.items()
        if not isinstance(value, bool)
    }
    words = [f"--{key}={value}" for key, values in valued.items() for value in values]
    return shlex.join([*program, *flags, *words, *(["--", *for_pytest] if for_pytest else [])])


def settling_command(
    program: Sequence[str], typed: Mapping[str, Any], settings: Settings, suggested: Sequence[str]
) -> str:
    """Return the command that was typed, with one more option that runs some of the team's calls."""
    running = (option for option in suggested if not option.startswith("--model"))
    flag, value = shlex.split(next(running, "--script YOUR_SCRIPT.py"))
    key = flag.removeprefix("--")
    return command_of(program, {**typed, key: [*getattr(settings, key), value]})


def _switch(key: str, is_on: bool) -> str:
    return f"--{key}" if is_on else f"--no-{key}".replace("--no-no-", "--")


def _without_secrets(variables: Iterable[str]) -> list[str]:
    """By its name alone, it is taken from the shell into which the command is pasted."""
    return [one.partition("=")[0] if looks_secret(*one.partition("=")[::2]) else one for one in variables]
