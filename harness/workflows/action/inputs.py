"""Reads the action's inputs, and the event that started the workflow."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness.core.errors import UsageError

Task = Literal["gate", "warm-up", "upgrade"]


@dataclass(frozen=True)
class ActionInputs:
    """The inputs that a workflow gives the action."""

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
    """The event that started the workflow."""

    name: str
    payload: Any
    # actions/checkout takes this commit and ref, unless it is told otherwise.
    commit: str = ""
    ref: str = ""
    ref_is_protected: bool = False

    def value(self, *keys: str) -> Any:
        """Return a value from deep in the payload, or None if it has none there."""
        value = self.payload
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value


def read_inputs() -> ActionInputs:
    lines = _input("arguments").splitlines()
    arguments = [line.strip() for line in lines if line.strip()]
    inputs = ActionInputs(_read_task(), _input("file"), _input("base"), arguments)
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


def _read_task() -> Task:
    warms_up = _boolean_input("warm-up")
    upgrades = _boolean_input("upgrade")
    if warms_up and upgrades:
        raise UsageError("The inputs `warm-up` and `upgrade` are both true. Give each a step of its own.")
    if upgrades:
        return "upgrade"
    if warms_up:
        return "warm-up"
    return "gate"


def _boolean_input(name: str) -> bool:
    value = _input(name)
    if value.lower() not in ("true", "false", ""):
        raise UsageError(f"The input `{name}` is {value!r}. Give true or false.")
    return value.lower() == "true"


def _input(name: str) -> str:
    return os.environ.get(f"REPRO_ACTION_{name.upper().replace('-', '_')}", "").strip()
