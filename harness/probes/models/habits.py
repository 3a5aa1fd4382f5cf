"""How the team's code loads and trains its models, which decides whether they work. It runs nothing."""

import re
from pathlib import Path

from harness.analysis.source.reading import Source

_LOADED = re.compile(r"(?m)^[^#\n]*?([\w.]+) *= *[\w.]*load_model\(\s*(?:[\"']([^\"'\n]+)[\"']\s*[,)])?")
_LOADS = r"\bload_model\("
_LOADS_AND_COMPILES = _LOADS + r"(?!(?:[^()]|\([^()]*\))*compile\s*=\s*False)"
_KERAS_FROM_TENSORFLOW = r"from tensorflow import .*\bkeras\b"


def loading_habits(source: Source) -> dict[str, object]:
    """Return how the team's code loads models, in the words of guest/models.py."""
    loads = source.contains(_LOADS)
    return {
        "keras": _keras_in_use(source),
        "compile": not loads or source.contains(_LOADS_AND_COMPILES),
        "unsafe": source.contains(r"safe_mode\s*=\s*False|enable_unsafe_deserialization"),
        "graph": not loads and source.contains(r"\bsaved_model\.load\(|\bTFSMLayer\b|\bhub\.load\("),
    }


def training_habit(source: Source, model: Path) -> str | None:
    """Return whether the team goes on to train the model `as loaded` or `compiled anew`, or else None."""
    texts: dict[Path, str] = {}
    for unit in source.units:
        texts[unit.path] = f"{texts.get(unit.path, '')}\n{unit.text}"
    habits = set()
    for text in texts.values():
        if "load_model(" not in text:
            continue
        for loading in _LOADED.finditer(text):
            variable, path = loading.groups()
            # A path that is no literal may be any model's.
            if path and Path(path).name != model.name:
                continue
            use = re.compile(rf"(?m)^[^#\n]*?(?<![\w.]){re.escape(variable)}\.(compile|fit|train_on_batch)\(")
            methods = use.findall(text, loading.end())
            if set(methods) <= {"compile"}:
                continue
            if methods[0] == "compile":
                habits.add("compiled anew")
            else:
                habits.add("as loaded")
    return min(habits, default=None)


def _keras_in_use(source: Source) -> str:
    """Return the package through which the team's code gets its Keras."""
    if source.contains(r"^\s*(import|from) tf_keras\b"):
        return "tf_keras"
    if source.contains(_KERAS_FROM_TENSORFLOW):
        return "tensorflow"
    if source.contains(r"(?<![\w.])keras\.(models|saving)(\.load_model| import .*\bload_model)"):
        return "keras"
    if source.contains(r"\b(tf|tensorflow)\.keras\b") or not source.contains(r"^\s*(import|from) keras\b"):
        return "tensorflow"
    return "keras"
