"""Makes spot checks: runs only what failed on many releases of a package, with no environment for each."""

import contextlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from harness import guest
from harness.backends.local.backend import LocalBackend
from harness.comparison.api_questions import TIMEOUT, Answer, ask
from harness.comparison.error import printed_error
from harness.core.text import counted, digest
from harness.formats.upgrade import Fault, SpotCheck
from harness.gate.candidates import Gate
from harness.guest.spot_check import API_COPY, ORDER_FILE
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS
from harness.sides.lone_releases import install_apart, lone_release
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.system.cache import cache_folder
from harness.system.threads import in_parallel
from harness.workflows.upgrade.faults import without_versions
from harness.workflows.upgrade.memory import Memory
from harness.workflows.upgrade.spot_questions import SpotQuestions, spot_questions

SUBJECT = "spot checks"
LONGEST_ERROR = 120


@dataclass(frozen=True)
class SpotChecker:
    """Looks for these `faults` in releases, each of which is laid over the environment of the `host`."""

    gate: Gate
    pair: Pair
    memory: Memory
    host: Side
    faults: Sequence[Fault]
    at_once: int

    def check(self, name: str, versions: Sequence[str]) -> dict[str, SpotCheck]:
        """Return the check of each of these releases that could be made, and store it."""
        session = self.gate.workbench.session
        # A container does not see the folders into which the releases go.
        if not isinstance(session.backend, LocalBackend):
            return {}
        code = self.gate.workbench.code(self.host)
        questions = spot_questions(code, self.faults, session.facts.api, self.host.python)
        if not questions:
            return {}

        releases = self._resolved(name, versions)
        keys = {version: self._key(release, questions) for version, release in releases.items()}
        stored = self.memory.spot_checks
        if new := {version: releases[version] for version in releases if keys[version] not in stored}:
            subject = f"{counted(len(new), 'release')} of {name}, {versions[0]} to {versions[-1]}"
            with session.activity.step(f"spot check: {subject}", always=True):
                checks = self._install_and_check(session.backend, new, questions)
            failing_count = sum(bool(check.errors) for check in checks.values())
            session.activity.tell(f"  what failed still fails in {failing_count}")
            stored.update({keys[version]: check for version, check in checks.items()})
            self.memory.save()
        return {version: stored[key] for version, key in keys.items() if key in stored}

    def _resolved(self, name: str, versions: Sequence[str]) -> dict[str, Resolution]:
        date = self.pair.new.resolution.request.as_of
        releases = in_parallel(
            lambda version: lone_release(self.pair.pinner, self.host.resolution, name, version, date),
            versions,
            RESOLVING_THREADS,
        )
        return {version: release for version, release in zip(versions, releases, strict=True) if release}

    def _key(self, release: Resolution, questions: SpotQuestions) -> str:
        """Return the name of a stored check. A wheel on this machine can be rebuilt under its version."""
        packages = [
            (dict(resolution.pins), self.pair.resolver.build_digests(resolution))
            for resolution in (self.host.resolution, release)
        ]
        return digest(packages, asdict(questions), sorted(self._findings()))[:20]

    def _findings(self) -> frozenset[str]:
        return frozenset(name for fault in self.faults for name in fault.findings)

    def _install_and_check(
        self, backend: LocalBackend, releases: Mapping[str, Resolution], questions: SpotQuestions
    ) -> dict[str, SpotCheck]:
        # In the cache, uv can link the files, and `repro clean` removes what a killed run has left.
        with tempfile.TemporaryDirectory(prefix="releases-", dir=cache_folder("environments")) as parent:

            def install(version: str) -> Path | None:
                folder = Path(parent, version)
                copy = not backend.isolates()
                return install_apart(
                    backend.installer, self.pair.pinner, releases[version], folder, copy=copy
                )

            installed = zip(releases, in_parallel(install, releases, RESOLVING_THREADS), strict=True)
            folders = {version: folder for version, folder in installed if folder}
            return self._run(folders, questions) if folders else {}

    def _run(self, folders: Mapping[str, Path], questions: SpotQuestions) -> dict[str, SpotCheck]:
        workbench = self.gate.workbench
        order = {
            **asdict(questions),
            "before": self._old_answers(questions),
            "facts": asdict(workbench.session.facts.api),
            "folders": list(map(str, folders.values())),
            "at_once": self.at_once,
        }
        inputs: dict[str, Path | bytes] = {API_COPY: guest.API, ORDER_FILE: json.dumps(order).encode()}
        host = workbench.prepared(self.host)
        job = replace(host.job("spot_check", guest.SPOT_CHECK), inputs=inputs, timeout=TIMEOUT)
        outputs = host.execute(job, SUBJECT, alone=False).outputs
        checks = {}
        for position, version in enumerate(folders):
            # A fork that has died or hung leaves no answers, and its release then gets an ordinary try.
            with contextlib.suppress(OSError, ValueError):
                answers = list(map(Answer.model_validate, json.loads((outputs / str(position)).read_bytes())))
                if check := self._summary(answers, len(questions.checks)):
                    checks[version] = check
        return checks

    def _old_answers(self, questions: SpotQuestions) -> list[dict[str, object]]:
        """Return how the old side's objects hold each attribute, by which its loss can be told."""
        workbench = self.gate.workbench

        def ask_the_old_side() -> Sequence[Answer] | None:
            if all(kind == "import" for kind, *_ in questions.questions):
                return None
            old = workbench.prepared(self.gate.old)
            facts = workbench.session.facts.api
            return ask(old, SUBJECT, questions.questions, questions.variables, facts).answers

        answers = workbench.once((SUBJECT, digest(asdict(questions))), ask_the_old_side)
        answers = answers or [Answer()] * len(questions.questions)
        return [answer.model_dump() if answer.held else {} for answer in answers]

    def _summary(self, answers: Sequence[Answer], check_count: int) -> SpotCheck | None:
        """Return what the answers say of the findings, or None if the release never got as far as those."""
        masked = self.gate.workbench.session.secrets.masked
        findings = self._findings()
        own_answers = [answer for answer in answers if answer.name in findings and answer.state != "unknown"]
        if not own_answers:
            return None
        failures = [answer for answer in own_answers if answer.state == "failed"]
        messages = [(failure.name, without_versions(failure.message)) for failure in failures]
        branches = [answer.state for answer in answers[len(answers) - check_count :]]
        return SpotCheck(
            errors=frozenset(_first_words(masked(failure.message)) for failure in failures),
            outcome=digest(messages, branches)[:20],
        )


def _first_words(message: str) -> str:
    """Return the start of an error as a fault has it, without the path that Python adds in brackets."""
    return without_versions(printed_error(message).text.partition(" (")[0][:LONGEST_ERROR])
