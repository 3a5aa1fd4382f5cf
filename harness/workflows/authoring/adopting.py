"""Runs a failing script once, and makes the draft of its case from what that shows."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.analysis.imports.statements import ImportUse, import_steps_of
from harness.analysis.source.reading import Unit
from harness.backends.base import Job
from harness.core.activity import Activity
from harness.core.evidence import Ending
from harness.core.facts import Facts
from harness.core.model import Need
from harness.system.inspection import inspect_interpreter
from harness.system.machine import usable_memory
from harness.workflows.authoring.environments import FailingSide
from harness.workflows.authoring.pinning import ActiveEnvironment
from harness.workflows.authoring.refusals import NO_MODULE, check_is_a_bug
from harness.workflows.authoring.script_runs import run_script
from harness.workflows.authoring.symptoms import symptom_of
from harness.workflows.authoring.tracebacks import exceptions_in, failure_before, is_frame, up_to_the_failure

_PATH_IN_A_PACKAGE = re.compile(r"-packages/([\w/]+)")
# How `python -v` names a module.
_LOADED_MODULE = re.compile(r"(?m)^(?:import '|# cleanup\[2\] removing )([\w.]+)")


@dataclass(frozen=True)
class Draft:
    """The draft of a case: a script, and what one run of it showed."""

    body: str
    active: ActiveEnvironment
    ending: Ending
    timeout: float
    title: str
    # A TOML value.
    signature: str
    # The packages that the script imports.
    imported: Sequence[str]
    # The packages whose files its output names.
    involved: Sequence[str]
    # The packages that raise the error, or whose files the error names.
    raising: Sequence[str]
    # What the script printed.
    lines: Sequence[str]
    # Other packages, without whose pins the script was seen not to fail in this way.
    needed: Sequence[str] = ()
    # The header's line for `affected`, once a search has found it.
    affected: str | None = None

    @property
    def roots(self) -> set[str]:
        """The packages that its header pins."""
        return {*self.imported, *self.raising, *self.needed}

    @property
    def parsed_signature(self) -> str | dict[str, Any]:
        """The signature's pattern, or its table for a signal or a time-out."""
        value: str | dict[str, Any] = tomllib.loads(f"signature = {self.signature}")["signature"]
        return value

    @property
    def pattern(self) -> str | None:
        """The signature's pattern, or None for a signal or a time-out."""
        signature = self.parsed_signature
        return signature if isinstance(signature, str) else None

    @property
    def held(self) -> set[str]:
        """The needed packages that would be installed anyway, so that it is their version that counts."""
        return self.active.closure(self.imported).intersection(self.needed)

    @property
    def suspect(self) -> Need | None:
        """The pin whose releases are the first to search. It is a suggestion, and no verdict."""
        indirect = [name for name in self.raising if name not in self.imported]
        names = [*sorted(self.held), *indirect, *self.raising, *self.imported]
        return self.active.pin(names[0]) if names else None

    def needing(self, names: Iterable[str]) -> "Draft":
        """Return a draft that pins these packages too."""
        return replace(self, needed=sorted({*self.needed, *names}))

    def missing_packages(self, reason: str) -> set[str]:
        """Return the installed packages whose absence is the reason why its case failed."""
        return set(self.active.providers(NO_MODULE.findall(reason))) - self.roots


@dataclass(frozen=True)
class Adopter:
    """The maker of one case's drafts. It runs each script on the side where the user's script fails."""

    case_name: str
    # The user's script, which messages name.
    path: Path
    side: FailingSide
    timeout: float
    facts: Facts
    # The folder in which the user runs the script.
    here: Path
    activity: Activity

    def adopt(self, body: str, given_pattern: str | None) -> Draft:
        """Run the script, and return its draft. Raise an error if it does not fail as a bug would."""
        active = ActiveEnvironment(inspect_interpreter(self.side.python, "modules"), self.facts)
        subject = f"the script with {self.side.python}"
        run = run_script(self.side.environment, self._job(body), self.activity, subject)
        lines = run.lines()
        failure = up_to_the_failure(lines)
        check_is_a_bug(self.path, self.here, self.side.python, run.ending, failure)
        symptom = symptom_of(run, given_pattern)

        imports = [
            str(step.imported)
            for step in import_steps_of([Unit(self.path, body)])
            if isinstance(step, ImportUse) and not step.level
        ]
        raising_lines = [*_raising_lines(failure), *_raising_lines(_up_to_a_workers_error(failure))]
        return Draft(
            body=body,
            active=active,
            ending=run.ending,
            timeout=self.timeout,
            title=symptom.title,
            signature=symptom.signature,
            imported=active.providers(imports),
            involved=active.providers(_modules_in(lines)),
            raising=active.providers(_modules_in(raising_lines)),
            lines=lines,
        )

    def packages_loaded(self, draft: Draft) -> list[str]:
        """Run the script once more, and return the packages of all the modules that Python says it loaded."""
        job = self._job(draft.body, PYTHONVERBOSE="1")
        run = run_script(self.side.environment, job, self.activity, "the script, to see what it loads")
        return draft.active.providers(_LOADED_MODULE.findall(run.output.decode(errors="replace")))

    def _job(self, body: str, **more_variables: str) -> Job:
        variables = {**self.facts.env, **more_variables}
        return Job(self.case_name, body.encode(), self.timeout, usable_memory(), variables=variables)


def _modules_in(lines: Sequence[str]) -> list[str]:
    """Return the dotted names of the installed modules whose files these lines name."""
    return [path.replace("/", ".") for path in _PATH_IN_A_PACKAGE.findall("".join(lines))]


def _up_to_a_workers_error(lines: Sequence[str]) -> Sequence[str]:
    """Return the output up to the error of a process or thread that failed before the script, if any did."""
    exceptions = exceptions_in(lines)
    if exceptions and (workers_error := failure_before(exceptions[-1], lines)):
        return lines[: workers_error.end + 1]
    return []


def _raising_lines(lines: Sequence[str]) -> list[str]:
    """Return the innermost frame of the last traceback, and the line of its error."""
    frame_numbers = [number for number, line in enumerate(lines) if is_frame(line)]
    if not frame_numbers:
        return []
    innermost = frame_numbers[-1]
    # The error is the first line after it that is not indented.
    error = next((line for line in lines[innermost + 1 :] if line[:1].strip()), "")
    return [lines[innermost], error]
