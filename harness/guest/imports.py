"""Imports modules in turn, and writes a line of JSON for each: how it failed, and whether it is Python's own.

imports.py [NEXT_SCRIPT]

Its input has a list of words for each process. MODULE:[NAME] is an import, and NAME=VALUE sets a variable for
those after it. The processes take their common steps together, and fork where they part. The last one is
never forked. It goes on with NEXT_SCRIPT, which is another input, if its imports have left no odd traces.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import runpy
import signal
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import IO

REQUESTS_FILE = "words.json"
RESULTS_FILE = "imports.jsonl"
# It stands first among the kinds of a failure if the top package is missing.
NOT_INSTALLED = "not installed"
JOB_FOLDER = Path(__file__).parent.parent
# A fork lacks its parent's threads, and may wait for one for ever. The harness then starts a new process.
SECONDS_FOR_A_FORKED_IMPORT = 60
# The harness does not keep the result of a job that exits with this.
COULD_NOT_TEST = 77


def try_import(module: str, name: str) -> dict[str, object]:
    """Import a module, or a name from it. The result's `kinds` are the names that would catch its failure."""
    is_standard = False
    was_defined = name in getattr(sys.modules.get(module), "__dict__", ())
    imported: dict[str, object] = {}
    try:
        spec = importlib.util.find_spec(module.split(".")[0])
        if spec is None:
            return {"kinds": [NOT_INSTALLED, *class_names(ModuleNotFoundError)]}
        is_standard = spec.origin is not None and "-packages" not in spec.origin
        # Only a statement finds both attributes and submodules.
        statement = f"from {module} import {name}" if name else f"import {module}"
        exec(statement, imported)
    except BaseException as failure:
        traceback.print_exc()
        message = f"{type(failure).__name__}: {failure}"
        return {"kinds": class_names(type(failure)), "message": message, "standard": is_standard}
    if name and not was_defined and not issubclass(type(imported[name]), ModuleType):
        return {"standard": is_standard, "from_a_hook": True}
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


def is_the_new_fork() -> bool:
    """Fork, and return True in the child. The parent returns False once the child has ended."""
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
        child = os.fork()
        if child == 0:
            return True
        os.waitpid(child, 0)
    return False


def run_processes(processes: list[list[str]], results: IO[str]) -> list[dict[str, object]]:
    """Take the steps of all processes, and return the results of those that were taken without a fork."""
    numbers = list(range(len(processes)))
    is_forked = False
    own_results: list[dict[str, object]] = []
    while True:
        position = len(own_results)
        branches: dict[str, list[int]] = {}
        for number in numbers:
            if position < len(processes[number]):
                branches.setdefault(processes[number][position], []).append(number)
        if not branches:
            break
        *other_words, word = sorted(branches, key=lambda word: branches[word][-1])
        for other_word in other_words:
            if is_the_new_fork():
                is_forked = True
                word = other_word
                break
        numbers = branches[word]
        if is_forked:
            signal.alarm(SECONDS_FOR_A_FORKED_IMPORT)
        result = carry_out(word)
        if is_forked:
            signal.alarm(0)
        own_results.append(result)
        results.write(json.dumps({**result, "processes": numbers, "forked": is_forked}) + "\n")
    if is_forked:
        os._exit(0)
    return own_results


def go_on_with(script: str, own_results: list[dict[str, object]]) -> None:
    """Run the next script here, unless it might find the modules otherwise than by importing them itself."""
    if any("message" in result for result in own_results):
        # The failure may be flaky, which only a rerun of this very job could tell the cache.
        os._exit(COULD_NOT_TEST)
    # A hook that gives a name may warn only the first time.
    if not any("from_a_hook" in result for result in own_results):
        # As for any script, the first entry is its folder.
        sys.path.insert(0, str(JOB_FOLDER / "in"))
        runpy.run_path(str(JOB_FOLDER / "in" / script), run_name="__main__")


def main(next_script: str = "") -> None:
    # This file's folder would lend its name to a module of the team's.
    del sys.path[0]
    # Some libraries read the command line when they are imported.
    del sys.argv[1:]
    processes = json.loads((JOB_FOLDER / "in" / REQUESTS_FILE).read_text("utf-8"))
    with open(JOB_FOLDER / "out" / RESULTS_FILE, "w", buffering=1, encoding="utf-8") as results:
        own_results = run_processes(processes, results)
    if next_script:
        go_on_with(next_script, own_results)
    # A module may have left a thread running.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
