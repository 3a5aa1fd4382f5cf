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

WORDS, RESULTS, NOT_INSTALLED = "words.json", "imports.jsonl", "not installed"
ROOT = Path(__file__).parent.parent


def result_of(module: str, name: str) -> dict[str, object]:
    """`kinds` are the names under which the failure can be caught."""
    standard = False
    try:
        spec = importlib.util.find_spec(module.split(".")[0])
        if spec is None:
            return {"kinds": [NOT_INSTALLED, *(kind.__name__ for kind in ModuleNotFoundError.__mro__)]}
        standard = spec.origin is not None and "-packages" not in spec.origin
        # As a statement, which alone finds both attributes and submodules.
        exec(f"from {module} import {name}" if name else f"import {module}", {})
    except BaseException as failure:
        traceback.print_exc()
        kinds = [kind.__name__ for kind in type(failure).__mro__]
        return {"kinds": kinds, "said": f"{kinds[0]}: {failure}", "standard": standard}
    return {"standard": standard}


def main() -> None:
    # This file's folder would lend its name to a module of the team's.
    del sys.path[0]
    with open(ROOT / "out" / RESULTS, "w", buffering=1, encoding="utf-8") as results:
        for word in json.loads((ROOT / "in" / WORDS).read_text("utf-8")):
            name, is_setting, value = word.partition("=")
            if is_setting:
                os.environ[name] = value
            results.write(json.dumps({} if is_setting else result_of(*word.split(":"))) + "\n")
    # A module may have left a thread running.
    os._exit(0)


if __name__ == "__main__":
    main()
