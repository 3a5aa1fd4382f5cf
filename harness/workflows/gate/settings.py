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


def read_gate_settings(options: Mapping[str, Any]) -> Settings:
    """`options` replace the file's keys, but add to `accept`. Paths start from this folder."""
    path, table = Path.cwd() / "pyproject.toml", dict[str, Any]()
    if path.is_file():
        document = parse_toml(read_text(path), path)
        if table_at(document.data, *TABLE[:2]):
            document.validate(_ToolRepro, TABLE[:2])
            table = dict(table_at(document.data, *TABLE))
    given = dict(options)
    if given.keys() & {"to", "upgrade"}:
        table = {key: value for key, value in table.items() if key not in ("to", "upgrade")}
    if given.get("no-run"):
        table = {key: value for key, value in table.items() if key not in (*RUNNING_KEYS, *_OF_A_RUN)}
    elif given.keys() & {*RUNNING_KEYS}:
        table.pop("no-run", None)
    kept: Any = acceptances(table.get("accept", {}))
    given["accept"] = dict.fromkeys(given.get("accept", ()), ON_THE_COMMAND_LINE) | kept
    settings = settings_of(table | given)
    if settings.to and settings.upgrade:
        raise UsageError("--to and --upgrade each make the new side. Give one of them.")
    if settings.to and settings.hold:
        raise UsageError("--hold goes with --upgrade. With --to, pin it in that file.")
    return settings


def settings_of(keys: Mapping[str, Any]) -> Settings:
    try:
        settings = AllSettings.model_validate(keys)
    except ValidationError as failure:
        first = failure.errors()[0]
        raise UsageError(f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None
    settings.validate_together()
    return settings
