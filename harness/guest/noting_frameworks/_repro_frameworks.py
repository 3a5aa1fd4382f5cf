"""Notes each framework that one of a job's Pythons has imported to the end, so that its GPU is checked.

A process leaves a file with the framework's name and its own id, and another if it has hidden the card.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from typing import Any

# In a variable, the frameworks would be lost to a child that is given variables of its own.
_INPUT_FOLDER = os.path.dirname(os.path.dirname(__file__))
with open(os.path.join(_INPUT_FOLDER, "frameworks"), encoding="utf-8") as _file:
    _FRAMEWORKS = _file.read().split()


class _FrameworkFinder:
    """Finds a framework as the other finders do, and has its loader note a successful import."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _FRAMEWORKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    _note_when_loaded(spec.loader, name)
                return spec
        return None


def _note_when_loaded(loader: Any, framework: str) -> None:
    real_exec_module = loader.exec_module

    def exec_and_note(module: Any) -> None:
        # One loader may serve many modules.
        is_framework = module.__name__ == framework
        real_exec_module(module)
        if is_framework:
            framework_and_pid = f"{framework}-{os.getpid()}"
            _note(f"gpu-imported-{framework_and_pid}")
            # CUDA reads the variable when it first computes, which may be much later.
            _note_a_hidden_card(framework_and_pid)
            atexit.register(_note_a_hidden_card, framework_and_pid)

    loader.exec_module = exec_and_note


def _note_a_hidden_card(framework_and_pid: str) -> None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        with contextlib.suppress(OSError):
            _note(f"gpu-hidden-{framework_and_pid}")


def _note(name: str) -> None:
    os.close(os.open(os.path.join(_INPUT_FOLDER, "..", "out", name), os.O_WRONLY | os.O_CREAT, 0o644))


sys.meta_path.insert(0, _FrameworkFinder())
