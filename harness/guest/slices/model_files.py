"""Saves and loads models in the attempt's own folder, whatever path the team's code gives."""

from __future__ import annotations

import os
import re
from typing import Any, Callable

from .allowed import is_of_keras
from .attempt import SliceAttempt
from .stand_ins import smallest_model
from .unknown import UnknownValue

_SAVING = ("save", "save_weights", "save_model", "export")
_LOADING = ("load_model", "load_weights")
# A bare `.h5` may follow `.weights`, so the end of a name says enough only with some of its stem.
_WHOLE_ENDING = re.compile(r".*/[^/]+|.*[_-][^/.]*\.[^/]+|.*\.weights\.h5|.*\.keras")


def uses_a_file(name: str) -> bool:
    """Return whether the library's function of this full name saves or loads a model."""
    return is_of_keras(name) and name.rpartition(".")[2] in (*_SAVING, *_LOADING)


class ModelFiles:
    """The models that an attempt has saved. Only those are loaded, since any other is absent data."""

    def __init__(self, attempt: SliceAttempt) -> None:
        self._attempt = attempt
        self._saved: set[str] = set()

    def redirected(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Callable[[], Any] | None:
        """Return the call with a path of the attempt's own, or None if it has to be left out."""
        position = 1 if function.__name__ == "save_model" else 0
        args = list(args)
        kwargs = dict(kwargs)
        if len(args) > position:
            path = args[position] = _own_path(args[position])
        else:
            path = kwargs["filepath"] = _own_path(kwargs.get("filepath"))
        if path is None or self._attempt.unknowns_in([args, kwargs]):
            return None
        model = args[0] if position and args else getattr(function, "__self__", kwargs.get("model"))
        if not getattr(model, "built", True):
            # What was left out may have built it.
            return None
        if function.__name__ in _LOADING:
            return (lambda: function(*args, **kwargs)) if str(path) in self._saved else None

        def save() -> None:
            self._saved.discard(str(path))
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            function(*args, **kwargs)
            self._saved.add(str(path))

        return save

    def saving_a_stand_in(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Return a call that saves another model in this way, or None. That file is never loaded."""
        try:
            save = self.redirected(getattr(smallest_model(self._attempt.keras()), method), args, kwargs)
        except Exception:
            return None
        if save is None:
            return None

        def save_and_forget() -> None:
            save()
            self._saved.clear()

        return save_and_forget


def with_a_folder(value: Any) -> Any:
    """Return a path for an unknown one whose file name is known. Any other value is returned as it is."""
    if isinstance(value, UnknownValue) and _WHOLE_ENDING.fullmatch(value._ending):
        return f"unknown{value._ending}"
    return value


def _own_path(path: Any) -> Any:
    """Return a path below the current folder with the same ending and type, or None if that is unknown."""
    path = with_a_folder(path)
    if not isinstance(path, (str, os.PathLike)) or "://" in str(path):
        return None
    parts = [part for part in str(path).split("/") if part not in ("", "..")]
    return type(path)("/".join(parts))  # type: ignore[call-arg, unused-ignore]
