"""The commands that a report suggests: the bisection of a finding, and the gate of a way through. Pure."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import shown
from harness.formats.gate import PINS_NAMES, WayThrough
from harness.probes.interface import Compared
from harness.probes.settings import Settings
from harness.system.secrecy import looks_secret


def bisect_command(
    found: Compared, program: Sequence[str], settings: Settings, projects: Sequence[Path], out: Path
) -> str | None:
    """None where there is no good end, or where the sides differ in more than their pins."""
    finding, defaults = found.finding, Settings()
    ran = finding.before in ("clean", "passed") or (finding.before, finding.after) == ("reproduced", "broken")
    if not ran or not found.address or settings.to_env:
        return None
    own, in_folder = finding.kind != "case", finding.kind in ("test", "check") or settings.model_import
    inputs = settings.inputs
    if finding.kind == "model" and inputs[1:]:
        inputs = [inputs[settings.model.index(finding.name)]]
    options: dict[str, Sequence[object]] = {
        "--env": [one for one in _without_secrets(settings.env) if own or "=" in one],
        "--with": settings.with_ if own else [],
        "--project": list(map(shown, projects)) if own and (in_folder or finding.kind == "import") else [],
        "--pytest-argument": settings.pytest_args if finding.kind == "test" else [],
    }
    shared = [
        "runner",
        "backend",
        *["source", "timeout"] * own,
        *["rtol", "atol"] * (finding.kind == "model"),
    ]
    options |= {
        f"--{name}": [getattr(settings, name)]
        for name in shared
        if getattr(settings, name) != getattr(defaults, name)
    }
    if finding.kind == "model":
        options |= {"--model-import": settings.model_import, "--inputs": inputs}
    words = [f"--{finding.kind}={found.address}"] if own else [finding.name]
    words += ["--broken"] * (finding.after == "broken") + ["--network"] * (own and settings.network)
    words += ["--good-lock", shown(out / PINS_NAMES["from"]), "--bad-lock", shown(out / PINS_NAMES["to"])]
    return shlex.join([*program, *words, *_spelled(options)])


def gate_command(
    way: WayThrough, program: Sequence[str], settings: Settings, typed: Mapping[str, Any]
) -> str | None:
    """`typed` are the options that this gate was given. With --to, the team changes that file."""
    if settings.to and way.add:
        return None
    to_env = [*settings.to_env, *(f"{name}={value}" for name, value in way.env.items())]
    given = {**typed, "to-env": to_env, **({"upgrade": [*settings.upgrade, *way.add]} if way.add else {})}
    given |= {key: _without_secrets(given[key]) for key in ("env", "to-env") if key in given}
    for_pytest = given.pop("pytest-args", [])
    flags = [f"--{'' if value else 'no-'}{key}" for key, value in given.items() if isinstance(value, bool)]
    options = {
        f"--{key}": value if isinstance(value, list) else [value]
        for key, value in given.items()
        if not isinstance(value, bool)
    }
    return shlex.join([*program, *flags, *_spelled(options), *(["--", *for_pytest] if for_pytest else [])])


def _without_secrets(variables: Iterable[str]) -> list[str]:
    """By its name alone, it is taken from the shell into which the command is pasted."""
    return [one.partition("=")[0] if looks_secret(*one.partition("=")[::2]) else one for one in variables]


def _spelled(options: Mapping[str, Sequence[object]]) -> list[str]:
    return [f"{option}={value}" for option, values in options.items() for value in values]
