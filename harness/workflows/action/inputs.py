"""What a workflow asks of the action, and the event that started it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness.core.errors import UsageError

Task = Literal["gate", "warm-up", "upgrade"]


@dataclass(frozen=True)
class Inputs:
    task: Task
    file: str
    base: str
    arguments: list[str]

    def has_option(self, name: str) -> bool:
        """Return whether the arguments have this option. What follows `--` is pytest's."""
        for argument in self.arguments:
            if argument == "--":
                return False
            if argument.partition("=")[0] == name:
                return True
        return False


@dataclass(frozen=True)
class WorkflowEvent:
    """`commit` and `ref` are what actions/checkout takes unless it is told otherwise."""

    name: str
    payload: Any
    commit: str = ""
    ref: str = ""
    ref_is_protected: bool = False

    def value(self, *keys: str) -> Any:
        """Return a value from deep in the payload, or None if it has none there."""
        found = self.payload
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found


def read_inputs() -> Inputs:
    lines = _input("arguments").splitlines()
    arguments = [line.strip() for line in lines if line.strip()]
    inputs = Inputs(_task(), _input("file"), _input("base"), arguments)
    if not inputs.file:
        raise UsageError("The input `file` is empty. Name your dependency file, or leave the input out.")
    if inputs.has_option("--out"):
        raise UsageError("Take --out from `arguments`. The action's output `report` names the folder.")
    return inputs


def read_event() -> WorkflowEvent:
    path = os.environ.get("GITHUB_EVENT_PATH")
    return WorkflowEvent(
        name=os.environ.get("GITHUB_EVENT_NAME", "unknown"),
        payload=json.loads(Path(path).read_bytes()) if path else {},
        commit=os.environ.get("GITHUB_SHA", ""),
        ref=os.environ.get("GITHUB_REF", ""),
        ref_is_protected=os.environ.get("GITHUB_REF_PROTECTED") == "true",
    )


def _task() -> Task:
    warms_up = _switch("warm-up")
    upgrades = _switch("upgrade")
    if warms_up and upgrades:
        raise UsageError("The inputs `warm-up` and `upgrade` are both true. Give each a step of its own.")
    if upgrades:
        return "upgrade"
    return "warm-up" if warms_up else "gate"


def _switch(name: str) -> bool:
    value = _input(name)
    if value.lower() not in ("true", "false", ""):
        raise UsageError(f"The input `{name}` is {value!r}. Give true or false.")
    return value.lower() == "true"


def _input(name: str) -> str:
    return os.environ.get(f"REPRO_ACTION_{name.upper().replace('-', '_')}", "").strip()
