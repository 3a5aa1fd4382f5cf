"""The team's saved models: whether they load, and whether they answer alike."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import guest
from harness.core.errors import UsageError
from harness.core.text import shortened
from harness.formats.gate import FindingKind
from harness.guest.models import ANSWERS, REFERENCE, VERDICT
from harness.probes.interface import Observations
from harness.probes.prepared_side import PreparedSide
from harness.probes.rules import Observation
from harness.probes.settings import Settings
from harness.probes.source.reading import MODEL_SUFFIXES, Source

_REMEDIES = {
    "load": "If it has layers or functions of yours, name the module that defines them with --model-import.",
    "feed": "Give it inputs of your own with --inputs FILE.npz.",
}


@dataclass(frozen=True)
class Models:
    """`inputs` has each model's file of inputs, if any. `order` is what the guest is told."""

    inputs: Mapping[str, str | None]
    order: Mapping[str, object]
    originals: Mapping[Path, Path | None]
    kind: FindingKind = "model"

    @classmethod
    def of(cls, settings: Settings, source: Source, originals: Mapping[Path, Path | None]) -> "Models":
        for typed in settings.model:
            if not (Path(typed) / "saved_model.pb").is_file() and Path(typed).suffix not in MODEL_SUFFIXES:
                raise UsageError(
                    f"--model {typed} is no .keras, .h5 or .tflite file, and no SavedModel folder."
                )
        inputs: list[str | None] = [*settings.inputs] or [None]
        inputs *= len(settings.model) if len(inputs) == 1 else 1
        order = {
            "modules": settings.model_import,
            "rtol": settings.rtol,
            "atol": settings.atol,
            **_habits(source),
        }
        return cls(dict(zip(settings.model, inputs, strict=True)), order, originals)

    def observe(
        self, bench: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        return {
            model: self._observe(bench, model, old[model].artifact if old else None)
            for model in self.inputs
            if only is None or model in only
        }

    def _observe(self, bench: PreparedSide, model: str, reference: Path | None) -> Observation:
        """It loads a copy, so the file cannot change."""
        copy = "model" + (
            "" if Path(model).is_dir() and Path(model).suffix != ".keras" else Path(model).suffix
        )
        files = {
            # An earlier gate's new side may have written it anew.
            copy: self.originals.get(Path(model).resolve()) or Path(model),
            REFERENCE: reference,
            "inputs.npz": (own := self.inputs[model]) and Path(own),
        }
        order = json.dumps({**self.order, "model": copy})
        job = bench.job("models", guest.MODELS, order)
        if self.order["modules"]:
            job, files["models.py"] = bench.job_in_folder("script", "models.py", order), guest.MODELS
        done = bench.execute(
            replace(job, inputs={name: path for name, path in files.items() if path}), f"model {model}"
        )
        if done.error or not (done.outputs / VERDICT).exists():
            return done.failure(hides=True)
        verdict = json.loads((done.outputs / VERDICT).read_text())
        said = shortened(bench.masked(verdict["said"]), 500)
        if verdict["failed"] is None:
            return Observation("passed", said, done.log, artifact=done.outputs / ANSWERS, address=model)
        remedy = "" if reference else _REMEDIES.get(verdict["failed"], "")
        return Observation("failed", f"{said} {remedy}".strip(), done.log, hides=True)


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
