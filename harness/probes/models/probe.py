"""Loads each model that `--model` names on both sides, and compares their answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from harness import guest
from harness.analysis.source.reading import MODEL_SUFFIXES
from harness.backends.base import Job
from harness.comparison.comparison import Comparison
from harness.comparison.error import Error, printed_error
from harness.comparison.evaluation import Evaluation, Exercised
from harness.comparison.observation import Observation, Observations
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.settings import Option, Texts, Tolerances, require_paths
from harness.core.errors import UsageError, format_paths
from harness.core.text import counted, shortened
from harness.formats.kinds import Kind
from harness.guest.models import ANSWERS, PICKLE_SUFFIXES, REFERENCE, VERDICT
from harness.probes.models.habits import loading_habits, training_habit
from harness.probes.observing import ObservingProbe

MODEL = Kind("model", "model", cost=50, rank=60, reason_is_an_account=True, unchanged_as="reasons")
_REMEDIES = {
    "load": "If it has classes or functions of yours, name the module that defines them with --model-import.",
    "feed": "Give it inputs of your own with --inputs FILE.npz.",
}
_NOT_ISOLATED = "a pickle can run any code, and this system refuses isolation. Use --backend docker."


class ModelSettings(Tolerances):
    model: Annotated[
        Texts,
        Option("PATH", "A Keras, TFLite, joblib or pickle file, or a SavedModel, to compare outputs."),
    ] = []
    model_import: Annotated[Texts, Option("MODULE", "A module of yours that defines a model's layers.")] = []
    inputs: Annotated[Texts, Option("FILE", "An .npz of inputs: one for all models, or one for each.")] = []

    def validate_together(self, here: Path) -> None:
        super().validate_together(here)
        if (self.inputs or self.model_import) and not self.model:
            raise UsageError("--inputs and --model-import go with --model.")
        if len(self.inputs) not in (0, 1, len(self.model)):
            raise UsageError("give one --inputs for all models, or one for each in their order.")
        require_paths("model", self.model, here)
        require_paths("inputs", self.inputs, here)
        for typed in self.model:
            is_a_saved_model = (here / typed / "saved_model.pb").is_file()
            if not is_a_saved_model and Path(typed).suffix not in (*MODEL_SUFFIXES, *PICKLE_SUFFIXES):
                raise UsageError(
                    f"--model {typed} is no .keras, .h5, .tflite, .joblib or .pkl file, and no SavedModel."
                )

    def inputs_by_model(self) -> dict[str, str | None]:
        """Return each model with its file of inputs, if it has one."""
        if not self.inputs:
            return dict.fromkeys(self.model)
        if len(self.inputs) == 1:
            return dict.fromkeys(self.model, self.inputs[0])
        return dict(zip(self.model, self.inputs, strict=True))


@dataclass(frozen=True)
class Models(ObservingProbe):
    """Compares the models in `inputs`, which has each as it was typed, with its file of inputs or None."""

    inputs: Mapping[str, str | None]
    kind = MODEL
    subject = "your models"
    settings_class = ModelSettings

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        inputs = comparison.session.settings.of(ModelSettings).inputs_by_model()
        # Without --model, it still names the models that it could have compared.
        if inputs or comparison.code.source.models:
            return cls(inputs)
        return None

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        settings = side.session.settings.of(ModelSettings)
        arguments = [f"--model={address}", *settings.unusual("rtol", "atol", "model_import")]
        if self.inputs[address]:
            arguments.append(f"--inputs={self.inputs[address]}")
        if settings.model_import or Path(address).suffix in PICKLE_SUFFIXES:
            arguments += side.project_options()
        return arguments

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        observations = {}
        for model in filter(comparison.wants, self.inputs):
            if Path(model).suffix in PICKLE_SUFFIXES and not side.session.backend.isolates():
                observations[model] = Observation("error", _NOT_ISOLATED)
                continue
            before = None
            reference = None
            if old:
                before = old[model]
                reference = before.artifact
            job = self._job(side, comparison, model, reference)
            observations[model] = _observation(side, model, side.execute(job, f"model {model}"), before)
        return observations

    def completed(self, comparison: Comparison, evaluation: Evaluation, old: Observations) -> Evaluation:
        here = comparison.new.source.folder
        loaders = {observation.loader for observation in evaluation.observed.values() if observation.loader}
        agreed = {(here / finding.name).resolve() for finding in evaluation.findings_in("unchanged")}
        named = {(here / model).resolve() for model in self.inputs}
        notes = list(evaluation.notes)
        if unnamed := [model for model in comparison.code.source.models if model.resolve() not in named]:
            start = f"{counted(len(unnamed), 'model')} in the project, not compared without --model"
            notes.append(f"{start}: {format_paths(unnamed)}")
        exercised = Exercised(functions=frozenset(loaders), models=frozenset(agreed))
        return replace(evaluation, notes=notes, exercised=exercised)

    def _job(self, side: PreparedSide, comparison: Comparison, model: str, reference: Path | None) -> Job:
        """Return the job that loads a copy of the model, so that the team's file cannot change."""
        settings = side.session.settings.of(ModelSettings)
        source = comparison.code.source
        path = side.layout.here / model
        is_a_saved_model = path.is_dir() and path.suffix != ".keras"
        copy_name = "model" if is_a_saved_model else f"model{path.suffix}"
        request = {
            "modules": settings.model_import,
            "rtol": settings.rtol,
            "atol": settings.atol,
            **comparison.workbench.once((loading_habits, comparison.code), lambda: loading_habits(source)),
            "model": copy_name,
            "trains": training_habit(source, path),
        }
        files: dict[str, Path | bytes] = {copy_name: path}
        if reference:
            files[REFERENCE] = reference
        if own_inputs := self.inputs[model]:
            files["inputs.npz"] = side.layout.here / own_inputs
        # A pickle imports the modules of its classes by itself.
        if not settings.model_import and path.suffix not in PICKLE_SUFFIXES:
            return replace(side.job("models", guest.MODELS, json.dumps(request)), inputs=files)
        files["estimators.py"] = guest.ESTIMATORS
        files["models.py"] = guest.MODELS
        return replace(side.job_in_folder("script", "models.py", json.dumps(request)), inputs=files)


def _observation(side: PreparedSide, model: str, finished: Finished, old: Observation | None) -> Observation:
    """Return what a job found of a model. `old` is None when this is the old side."""
    if finished.error or not (finished.outputs / VERDICT).exists():
        return finished.failure(hides=True)
    verdict = json.loads((finished.outputs / VERDICT).read_text("utf-8"))
    failed_stage = verdict["failed"]
    message = shortened(side.masked(verdict["message"]), 500)
    remedy = "" if old and old.artifact else _REMEDIES.get(failed_stage, "")
    # Where the old side gave no answers, that it loads is still worth comparing.
    if old is None and failed_stage == "feed":
        doubt = f"on the old side: {message} {remedy}"
        return Observation("passed", "it loads", log=finished.log, doubt=doubt, address=model)
    if old and old.doubt and failed_stage != "load":
        return Observation("passed", "it loads", log=finished.log, doubt=old.doubt, address=model)
    if failed_stage is None:
        answers = finished.outputs / ANSWERS
        loader = verdict["loader"]
        return Observation(
            "passed", message, log=finished.log, artifact=answers, loader=loader, address=model
        )
    if failed_stage == "compare":
        error = Error(message, sort="differs", printed=message)
    else:
        error = printed_error(message)
    return Observation("failed", f"{message} {remedy}".strip(), log=finished.log, error=error, hides=True)
