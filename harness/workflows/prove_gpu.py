"""The work of `repro prove-gpu`: real cells that show that the GPU runner works, and cannot be fooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.backends.current import CurrentBackend
from harness.backends.opening import open_backend
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.model import Cell, Skip
from harness.execution.jobs import JobRunner
from harness.execution.placement import Attempt, Placement, place_cell
from harness.guest.gpu_check import FRAMEWORKS
from harness.project.loading import Project, load_project
from harness.resolve.resolver import Resolver

MATRIX = Path(__file__).parents[1] / "gpu_proof/matrix.yaml"


@dataclass(frozen=True)
class ProofStep:
    """One claim of the proof. `failure` says why it could not be shown, and is None if it was."""

    framework: str
    claim: str
    failure: str | None
    log: Path


def prove_gpu(
    backend_name: str, frameworks: Sequence[str], logs: Path, here: Path, activity: Activity
) -> Iterator[ProofStep]:
    """Yield each framework's steps, up to the first that fails. Raise SetupError if none can be tried.

    Without `frameworks`, it takes those that are installed on the `current` backend, and else TensorFlow.
    """
    project = load_project(MATRIX, here=here)
    # It would advise `repro lock`, which is not for this project.
    silent_resolver = Resolver(project, Activity())
    backend = open_backend(backend_name, project, silent_resolver, activity, None)
    if not backend.gpus():
        raise SetupError("there is no GPU to prove. `repro doctor` lists what this machine has.")

    if not frameworks and isinstance(backend, CurrentBackend):
        frameworks = [framework for framework in FRAMEWORKS if framework in backend.packages()]
        if not frameworks:
            raise SetupError(f"the current environment has none of {', '.join(FRAMEWORKS)}")

    placements = {}
    for framework in frameworks or ["tensorflow"]:
        placement = place_cell(_training_cell(project, framework), backend)
        if isinstance(placement, Skip):
            raise SetupError(f"{framework} cannot be tried: {placement.reason}")
        placements[framework] = placement

    jobs = JobRunner(backend.capacity, activity)
    for framework, placement in placements.items():
        with placement.environment.ready() as installed:
            subject = f"{framework} {installed.packages[framework]}"
            yield from _Proof(project, jobs, placement, framework, subject, logs).steps()


@dataclass(frozen=True)
class _Proof:
    """The steps for one framework, whose name and version are the `subject`."""

    project: Project
    jobs: JobRunner
    placement: Placement
    framework: str
    subject: str
    logs: Path

    def steps(self) -> Iterator[ProofStep]:
        log = self.logs / f"{self.framework}-on-the-card.log"
        training = self._attempt(self.placement, log)
        card = f"{training.gpus[0].name} (driver {training.gpus[0].driver})"
        reason = training.judgement.reason
        has_passed = self.framework in training.passed_on_gpu
        yield ProofStep(self.subject, f"the GPU check passes on {card}", None if has_passed else reason, log)
        if not has_passed:
            return
        has_trained = training.judgement.outcome == "clean"
        yield ProofStep(self.subject, "a case trains on the card", None if has_trained else reason, log)
        if not has_trained:
            return

        cell = self.placement.cell
        cell_without_card = replace(cell, variant=replace(cell.variant, env={"CUDA_VISIBLE_DEVICES": "-1"}))
        log = self.logs / f"{self.framework}-with-the-card-hidden.log"
        fallback = self._attempt(replace(self.placement, cell=cell_without_card), log)
        failure = None if fallback.failed_gpu_check else f"its script ran ({fallback.judgement.reason})"
        yield ProofStep(self.subject, "with the card hidden, the cell is refused", failure, log)

    def _attempt(self, placement: Placement, log: Path) -> Attempt:
        with log.open("w+b") as log_file:
            return placement.attempt(self.jobs, self.project.facts, log_file)


def _training_cell(project: Project, framework: str) -> Cell:
    case = next(case for case in project.cases if case.name == f"train_{framework}")
    return Cell(case, case.variants[0], case.reported, project.runner("gpu"))
