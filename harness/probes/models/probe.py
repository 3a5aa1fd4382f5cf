"""Loads each model that `--model` names on both sides, and compares their answers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

from harness import guest
from harness.analysis.source.reading import MODEL_SUFFIXES
from harness.backends.base import Job
from harness.comparison.comparison import Comparison
from harness.comparison.error import Error, printed_error
from harness.comparison.evaluation import Evaluation, Exercised, merged
from harness.comparison.observation import NOT_REACHED, Observation, Observations
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.settings import Option, Texts, Tolerances, require_paths
from harness.core.errors import UsageError, format_paths
from harness.core.text import counted, shortened
from harness.formats.gate import FindingRecord
from harness.formats.kinds import Kind
from harness.guest.models import ANSWERS, PICKLE_SUFFIXES, REFERENCE, VERDICT
from harness.probes.models.habits import loading_habits, training_habit
from harness.probes.models.versions import ModelVersions, files_of_model, modules_on, versions_of
from harness.probes.observing import ObservingProbe
from harness.system.git import is_in_a_repository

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
        models = [typed for typed in self.model if not typed or (here / typed).exists()]
        # Only the old side's source may have the others. That is checked once it is known.
        if models != self.model and not self.from_source and not is_in_a_repository(here):
            models = self.model
        require_paths("model", models, here)
        require_paths("inputs", self.inputs, here)
        for typed in models:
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
    # A model that is not among these has the same path on all sides.
    versions: Mapping[str, ModelVersions] = field(default_factory=dict)
    kind = MODEL
    subject = "your models"
    settings_class = ModelSettings

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        inputs = comparison.session.settings.of(ModelSettings).inputs_by_model()
        versions = {model: versions_of(model, comparison) for model in inputs}
        on_neither_side = [model for model, paths in versions.items() if not paths.old and not paths.new]
        require_paths("model", on_neither_side, comparison.new.source.folder)
        # Without --model, it still names the models that it could have compared.
        if inputs or comparison.code.source.models:
            return cls(
                inputs, {model: paths for model, paths in versions.items() if model not in on_neither_side}
            )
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
            versions = self._versions_of(model, side.layout.here)
            path = versions.on(side)
            if path is None or versions.new is None:
                observations[model] = NOT_REACHED
                continue
            if path.suffix in PICKLE_SUFFIXES and not side.session.backend.isolates():
                observations[model] = Observation("error", _NOT_ISOLATED)
                continue
            before = None
            reference = None
            if old and versions.old:
                before = old[model]
                reference = before.artifact
            job = self._job(side, comparison, model, path, reference)
            observations[model] = _observation(side, model, side.execute(job, f"model {model}"), before)
        return observations

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Load a model on the new side alone, unless what blocked were its answers."""
        differing = {record.name for record in earlier if record.rerun and record.rerun.needs_old_side}
        others = {record.name for record in earlier} - differing
        evaluations = [super().recheck(replace(comparison, only=others), earlier)]
        if inputs := {model: inputs for model, inputs in self.inputs.items() if model in differing}:
            probe = replace(self, inputs=inputs)
            evaluations.append(probe.compare(replace(comparison, only=differing)))
        return merged(evaluations)

    def across_the_edit(
        self, comparison: Comparison, name: str, old: Observations, new: Observations
    ) -> tuple[Observation, Observation]:
        """Say which two files were compared, where those have different paths."""
        before, after = super().across_the_edit(comparison, name, old, new)
        layout = comparison.workbench.layout(comparison.new)
        versions = self._versions_of(name, layout.here)
        if versions.new is None or versions.new == versions.old:
            return before, after
        if versions.old:
            files = f"{layout.from_here(versions.old)} is now {layout.from_here(versions.new)}"
            return replace(before, address=None), replace(
                after, reason=f"{after.reason} ({files})", address=None
            )
        if after.state != "passed":
            return before, replace(after, address=None)
        old_models = set(comparison.old_code.source.models) - set(comparison.code.source.models)
        deleted = old_models - {paths.old for paths in self.versions.values() if paths.new}
        doubt = ""
        if deleted:
            doubt = (
                f"it is new, and may take the place of {format_paths(sorted(deleted))}; "
                "give it the same name but for its suffix, or --accept it"
            )
        return before, replace(
            after, reason=f"{after.reason}; it is new, so it has no old answers", doubt=doubt
        )

    def completed(self, comparison: Comparison, evaluation: Evaluation, old: Observations) -> Evaluation:
        here = comparison.new.source.folder
        loaders = {observation.loader for observation in evaluation.observed.values() if observation.loader}
        versions = {model: self._versions_of(model, here) for model in self.inputs}
        unchanged = [versions[finding.name] for finding in evaluation.findings_in("unchanged")]
        agreed = {paths.new.resolve() for paths in unchanged if paths.old and paths.new}
        named = {path.resolve() for paths in versions.values() for path in (paths.old, paths.new) if path}
        notes = list(evaluation.notes)
        if deleted := [model for model, paths in versions.items() if paths.new is None]:
            notes.append(f"Not compared, as your edit deleted it: {', '.join(deleted)}")
        if unnamed := [model for model in comparison.code.source.models if model.resolve() not in named]:
            start = f"{counted(len(unnamed), 'model')} in the project, not compared without --model"
            notes.append(f"{start}: {format_paths(unnamed)}")
        exercised = Exercised(functions=frozenset(loaders), models=frozenset(agreed))
        return replace(evaluation, notes=notes, exercised=exercised)

    def _versions_of(self, model: str, here: Path) -> ModelVersions:
        return self.versions.get(model) or ModelVersions(here / model, here / model)

    def _job(
        self, side: PreparedSide, comparison: Comparison, model: str, path: Path, reference: Path | None
    ) -> Job:
        """Return the job that loads a copy of the model, so that the team's file cannot change."""
        settings = side.session.settings.of(ModelSettings)
        code = comparison.code_on(side)
        source = code.source
        tree = side.layout.tree
        is_a_saved_model = tree.is_folder(path) and path.suffix != ".keras"
        copy_name = "model" if is_a_saved_model else f"model{path.suffix}"
        request = {
            "modules": modules_on(side, settings.model_import, comparison),
            "rtol": settings.rtol,
            "atol": settings.atol,
            **comparison.workbench.once((loading_habits, code), lambda: loading_habits(source)),
            "model": copy_name,
            "trains": training_habit(source, path),
        }
        files: dict[str, Path | bytes] = {**files_of_model(path, tree, copy_name)}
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
