"""The `model` probe: whether the team's saved models load, and whether they answer alike."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

from harness import guest
from harness.analysis.source.reading import MODEL_SUFFIXES, Source
from harness.comparison.baseline import Baseline
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.comparison.settings import Option, Texts, Tolerances, require_paths
from harness.core.errors import UsageError, listed
from harness.core.text import counted, shortened
from harness.guest.models import ANSWERS, PICKLES, REFERENCE, VERDICT
from harness.probes.interface import Evaluation, Observations, Probe

_REMEDIES = {
    "load": "If it has classes or functions of yours, name the module that defines them with --model-import.",
    "feed": "Give it inputs of your own with --inputs FILE.npz.",
}
_NOT_ISOLATED = "a pickle can run any code, and this system refuses isolation. Use --backend docker."
_LOADED = re.compile(r"(?m)^[^#\n]*?([\w.]+) *= *[\w.]*load_model\(\s*(?:[\"']([^\"'\n]+)[\"']\s*[,)])?")


class ModelSettings(Tolerances):
    model: Annotated[
        Texts,
        Option("PATH", "A Keras, TFLite, joblib or pickle file, or a SavedModel, to compare outputs."),
    ] = []
    model_import: Annotated[Texts, Option("MODULE", "A module of yours that defines a model's layers.")] = []
    inputs: Annotated[Texts, Option("FILE", "An .npz of inputs: one for all models, or one for each.")] = []

    def validate_together(self) -> None:
        super().validate_together()
        if (self.inputs or self.model_import) and not self.model:
            raise UsageError("--inputs and --model-import go with --model.")
        if len(self.inputs) not in (0, 1, len(self.model)):
            raise UsageError("give one --inputs for all models, or one for each in their order.")
        require_paths("model", self.model)
        require_paths("inputs", self.inputs)
        for typed in self.model:
            if not (Path(typed) / "saved_model.pb").is_file() and Path(typed).suffix not in (
                *MODEL_SUFFIXES,
                *PICKLES,
            ):
                raise UsageError(
                    f"--model {typed} is no .keras, .h5, .tflite, .joblib or .pkl file, and no SavedModel."
                )


@dataclass
class Models(Probe):
    """`inputs` has each model's file of inputs, if any. `order` is what the guest is told.

    `loaders` gets the functions through which a model passed, by the side's label.
    """

    inputs: Mapping[str, str | None]
    order: Mapping[str, object]
    source: Source
    loaders: dict[str, set[str]] = field(default_factory=dict)
    kind = "model"
    settings_class = ModelSettings

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        probe = cls.of(baseline.session.settings.of(ModelSettings), baseline.source)
        return replace(probe, loaders=baseline.model_loaders)

    @classmethod
    def of(cls, settings: ModelSettings, source: Source) -> Self:
        inputs: list[str | None] = [*settings.inputs] or [None]
        inputs *= len(settings.model) if len(inputs) == 1 else 1
        order = {
            "modules": settings.model_import,
            "rtol": settings.rtol,
            "atol": settings.atol,
            **_habits(source),
        }
        return cls(dict(zip(settings.model, inputs, strict=True)), order, source)

    def has_work(self) -> bool:
        return bool(self.inputs)

    def not_looked_at(self, baseline: Baseline, found: Evaluation) -> list[str]:
        named = {Path(model).resolve() for model in self.inputs}
        others = [model for model in baseline.source.models if model.resolve() not in named]
        start = f"{counted(len(others), 'model')} in the project, not compared without --model"
        return [f"{start}: {listed(others)}"] if others else []

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        settings, inputs = side.session.settings.of(ModelSettings), self.inputs[address]
        words = [f"--model={address}", *settings.unusual("rtol", "atol", "model_import")]
        return [
            *words,
            *([f"--inputs={inputs}"] if inputs else []),
            *(side.project_options() if settings.model_import or Path(address).suffix in PICKLES else []),
        ]

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        return {
            model: self._observe(side, model, old[model] if old else None)
            for model in self.inputs
            if only is None or model in only
        }

    def _observe(self, side: PreparedSide, model: str, old: Observation | None) -> Observation:
        """It loads a copy, so the file cannot change."""
        reference, is_pickle = old and old.artifact, Path(model).suffix in PICKLES
        if is_pickle and not side.session.backend.isolates():
            return Observation("error", _NOT_ISOLATED)
        copy = "model" + (
            "" if Path(model).is_dir() and Path(model).suffix != ".keras" else Path(model).suffix
        )
        files = {
            copy: Path(model),
            REFERENCE: reference,
            "inputs.npz": (own := self.inputs[model]) and Path(own),
        }
        order = json.dumps({**self.order, "model": copy, "trains": _training(self.source, Path(model))})
        job = side.job("models", guest.MODELS, order)
        # A pickle imports the modules of its classes by itself.
        if self.order["modules"] or is_pickle:
            files["estimators.py"] = guest.ESTIMATORS
            job, files["models.py"] = side.job_in_folder("script", "models.py", order), guest.MODELS
        done = side.execute(
            replace(job, inputs={name: path for name, path in files.items() if path}), f"model {model}"
        )
        if done.error or not (done.outputs / VERDICT).exists():
            return done.failure(hides=True)
        verdict = json.loads((done.outputs / VERDICT).read_text("utf-8"))
        said = shortened(side.masked(verdict["said"]), 500)
        remedy = "" if reference else _REMEDIES.get(verdict["failed"], "")
        if (old and old.doubt and verdict["failed"] != "load") or (verdict["failed"] == "feed" and not old):
            # That it loads is still worth comparing.
            doubt = old.doubt if old else f"on the old side: {said} {remedy}"
            return Observation("passed", "it loads", done.log, doubt=doubt, address=model)
        if verdict["failed"] is None:
            self.loaders.setdefault(side.label, set()).add(verdict["loader"])
            return Observation("passed", said, done.log, artifact=done.outputs / ANSWERS, address=model)
        return Observation("failed", f"{said} {remedy}".strip(), done.log, hides=True)


def _training(source: Source, model: Path) -> str | None:
    """Whether the team trains it on `as loaded` or `compiled anew`. A path that is no literal may be any."""
    texts: dict[Path, str] = {}
    for unit in source.units:
        texts[unit.path] = f"{texts.get(unit.path, '')}\n{unit.text}"
    found = set()
    for text in (one for one in texts.values() if "load_model(" in one):
        for loading in _LOADED.finditer(text):
            name, path = re.escape(loading[1]), loading[2]
            use = re.compile(rf"(?m)^[^#\n]*?(?<![\w.]){name}\.(compile|fit|train_on_batch)\(")
            calls = [one[1] for one in use.finditer(text, loading.end())]
            if set(calls) - {"compile"} and (not path or Path(path).name == model.name):
                found.add("compiled anew" if calls[0] == "compile" else "as loaded")
    return min(found, default=None)


def _habits(source: Source) -> dict[str, object]:
    """How the team's code loads models, since that decides whether they load."""
    loads = r"\bload_model\("
    through_tensorflow = source.has(r"\b(tf|tensorflow)\.keras\b|from tensorflow import .*\bkeras\b")
    if source.has(
        r"(?<![\w.])keras\.(models|saving)(\.load_model| import .*\bload_model)"
    ) and not source.has(r"from tensorflow import .*\bkeras\b"):
        keras = "keras"
    elif through_tensorflow or not source.has(r"^\s*(import|from) keras\b"):
        keras = "tensorflow"
    else:
        keras = "keras"
    return {
        "keras": "tf_keras" if source.has(r"^\s*(import|from) tf_keras\b") else keras,
        "compile": not source.has(loads)
        or source.has(loads + r"(?!(?:[^()]|\([^()]*\))*compile\s*=\s*False)"),
        "unsafe": source.has(r"safe_mode\s*=\s*False|enable_unsafe_deserialization"),
        "graph": source.has(r"\bsaved_model\.load\(|\bTFSMLayer\b|\bhub\.load\(") and not source.has(loads),
    }
