"""Notes each framework that one of a job's Pythons has imported to the end, so that its GPU is checked."""

from __future__ import annotations

import os
import sys
from typing import Any

_FOLDER = os.path.dirname(__file__)
_OUTPUTS = os.path.join(_FOLDER, "..", "..", "out")
_FRAMEWORKS = os.environ.get("REPRO_FRAMEWORKS", "").split()


class _FrameworkFinder:
    """Finds a framework as the other finders do, and has its loader note a successful import."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _FRAMEWORKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    _note_when_loaded(spec.loader, name)
                return spec
        return None


def _note_when_loaded(loader: Any, framework: str) -> None:
    exec_module = loader.exec_module

    def exec_and_note(module: Any) -> None:
        # One loader may serve many modules.
        is_framework = module.__name__ == framework
        exec_module(module)
        if is_framework:
            os.close(
                os.open(os.path.join(_OUTPUTS, f"imported-{framework}"), os.O_WRONLY | os.O_CREAT, 0o644)
            )

    loader.exec_module = exec_and_note


def _run_the_hidden_sitecustomize() -> None:
    """Run the sitecustomize that the job would have had without this one, if there is any."""
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as failure:
        if failure.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


sys.meta_path.insert(0, _FrameworkFinder())
_run_the_hidden_sitecustomize()
