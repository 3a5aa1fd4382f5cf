"""Imports modules in turn, and writes a line of JSON for each: how it failed, and whether it is Python's own.

imports.py

Its input WORDS is a JSON list. MODULE:[NAME] is an import, and NAME=VALUE sets a variable for those after it.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import traceback
from pathlib import Path

REQUESTS_FILE = "words.json"
RESULTS_FILE = "imports.jsonl"
# It stands first among the kinds of a failure if the top package is missing.
NOT_INSTALLED = "not installed"
JOB_FOLDER = Path(__file__).parent.parent


def try_import(module: str, name: str) -> dict[str, object]:
    """Import a module, or a name from it. The result's `kinds` are the names that would catch its failure."""
    is_standard = False
    try:
        spec = importlib.util.find_spec(module.split(".")[0])
        if spec is None:
            return {"kinds": [NOT_INSTALLED, *class_names(ModuleNotFoundError)]}
        is_standard = spec.origin is not None and "-packages" not in spec.origin
        # Only a statement finds both attributes and submodules.
        statement = f"from {module} import {name}" if name else f"import {module}"
        exec(statement, {})
    except BaseException as failure:
        traceback.print_exc()
        message = f"{type(failure).__name__}: {failure}"
        return {"kinds": class_names(type(failure)), "message": message, "standard": is_standard}
    return {"standard": is_standard}


def class_names(failure_class: type) -> list[str]:
    return [base.__name__ for base in failure_class.__mro__]


def carry_out(word: str) -> dict[str, object]:
    """Set a variable or try an import, and return the result to write."""
    if "=" in word:
        variable, _, value = word.partition("=")
        os.environ[variable] = value
        return {}
    module, name = word.split(":")
    return try_import(module, name)


def main() -> None:
    # This file's folder would lend its name to a module of the team's.
    del sys.path[0]
    with open(JOB_FOLDER / "out" / RESULTS_FILE, "w", buffering=1, encoding="utf-8") as results:
        for word in json.loads((JOB_FOLDER / "in" / REQUESTS_FILE).read_text("utf-8")):
            results.write(json.dumps(carry_out(word)) + "\n")
    # A module may have left a thread running.
    os._exit(0)


if __name__ == "__main__":
    main()
