"""What the gate is asked: [tool.repro.gate] of the team's pyproject.toml, and the options over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model

from harness.comparison.settings import RUNNING_KEYS, Settings, acceptances
from harness.core.errors import UsageError
from harness.depfiles.listing import table_at
from harness.probes.registry import AllSettings
from harness.project.document import Table
from harness.project.toml_document import parse_toml
from harness.system.files import read_text

TABLE = ("tool", "repro", "gate")
ON_THE_COMMAND_LINE = "named with --accept"
_OF_A_RUN = ("pytest-args", "inputs", "model-import", "require-run")
_ToolRepro = create_model("_ToolRepro", __base__=Table, gate=(AllSettings, None))


def read_gate_settings(options: Mapping[str, Any], here: Path) -> Settings:
    """Return the settings of the folder `here`. `options` replace its keys, but add to `accept`."""
    table = _without_overruled_keys(_table_in(here / "pyproject.toml"), options)
    accepted_in_the_file: Any = acceptances(table.get("accept", {}))
    accepted = dict.fromkeys(options.get("accept", ()), ON_THE_COMMAND_LINE) | accepted_in_the_file
    settings = settings_of({**table, **options, "accept": accepted}, here)
    if settings.to and settings.upgrade:
        raise UsageError("--to and --upgrade each make the new side. Give one of them.")
    if settings.to and settings.hold:
        raise UsageError("--hold goes with --upgrade. With --to, pin it in that file.")
    return settings


def settings_of(keys: Mapping[str, Any], here: Path) -> Settings:
    """Return the settings with these keys, whose paths start in `here`.

    Raises UsageError, which names the option.
    """
    try:
        settings = AllSettings.model_validate(keys)
    except ValidationError as failure:
        first = failure.errors()[0]
        raise UsageError(f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None
    settings.validate_together(here)
    return settings


def _table_in(path: Path) -> dict[str, Any]:
    """Return [tool.repro.gate] of this file, which need not be there. Raises UsageError."""
    if not path.is_file():
        return {}
    document = parse_toml(read_text(path), path)
    if not table_at(document.data, *TABLE[:2]):
        return {}
    document.validate(_ToolRepro, TABLE[:2])
    return dict(table_at(document.data, *TABLE))


def _without_overruled_keys(table: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the table without the keys that the options would contradict."""
    overruled: list[str] = []
    if "to" in options or "upgrade" in options:
        overruled += ["to", "upgrade"]
    if options.get("no-run"):
        overruled += [*RUNNING_KEYS, *_OF_A_RUN]
    elif any(key in options for key in RUNNING_KEYS):
        overruled.append("no-run")
    return {key: value for key, value in table.items() if key not in overruled}
