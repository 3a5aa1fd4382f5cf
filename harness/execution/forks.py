"""Running jobs in forks of an interpreter that has done their first imports.

No library promises to work in a fork. So a fork's result stands only if it is the expected one, and for any
other the job runs again in a new interpreter.
"""

import io
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TypeVar

from harness.backends.base import Environment, ForkingEnvironment, Job, Opening, WarmInterpreter
from harness.core.errors import SetupError
from harness.core.evidence import Ending, Evidence
from harness.core.verdict import how_it_ended
from harness.execution.openings import read_opening
from harness.system.capacity import Capacity, Claim
from harness.system.launch import Sink
from harness.system.output import examine_output

# A fork's output is held back until its result is known to stand.
LONGEST_FORK_OUTPUT = 2**23
# Collecting these modules' garbage takes a quarter of a short script's time. A fork is spared that.
WORTH_A_SINGLE_FORK = {"tensorflow", "keras", "jax", "torch"}

Key = TypeVar("Key", bound=Hashable)


class ForkGroup:
    """Jobs that share a warm interpreter. It starts for the first of them, and ends after the last."""

    def __init__(self, environment: ForkingEnvironment, opening: Opening, size: int) -> None:
        self.opening = opening
        self._environment = environment
        self._unfinished = size
        self._lock = threading.Lock()
        self._held = ExitStack()
        self._interpreter: WarmInterpreter | None = None
        # Why its jobs are not forked, or no longer.
        self.refusal: str | None = None

    def interpreter(self, job: Job, capacity: Capacity, claim: Claim) -> WarmInterpreter | None:
        """Return the warm interpreter, or None if there is a `refusal`. Hold no claim while calling this."""
        with self._lock:
            if not self._interpreter and not self.refusal:
                try:
                    with capacity.hold(Claim(1, claim.memory)):
                        self._interpreter = self._held.enter_context(
                            self._environment.warm(job, self.opening)
                        )
                        self._held.enter_context(capacity.setting_aside(self._interpreter.memory))
                except (SetupError, OSError) as failure:
                    self.refusal = str(failure)
            return None if self.refusal else self._interpreter

    def finish_one(self) -> None:
        """Note that one of the jobs is done with, whether it ran or not."""
        with self._lock:
            self._unfinished -= 1
            if not self._unfinished:
                self._held.close()

    def close(self) -> None:
        with self._lock:
            self._held.close()


@dataclass
class ForkTrial:
    """One job's try in a fork. Afterwards, `fell_back` says why it got a new interpreter after all."""

    group: ForkGroup
    patterns: Sequence[str]
    is_expected: Callable[[Ending, Evidence], bool]
    fell_back: str | None = None

    def execute(self, interpreter: WarmInterpreter, environment: Environment, job: Job, sink: Sink) -> Ending:
        """Execute the job in a fork. Unless that result stands, drop it and execute the job as usual."""
        printed = io.BytesIO()
        try:
            ending = self._execute_in_fork(interpreter, job, printed)
        except (SetupError, OSError) as failure:
            self.fell_back = str(failure)
        else:
            self.fell_back = self._why_not_standing(ending, printed, job)
            if not self.fell_back:
                sink(printed.getvalue())
                return replace(ending, loaded_ahead=self.group.opening.modules)
        if job.outputs:
            for file in job.outputs.iterdir():
                file.unlink()
        return environment.execute(job, sink)

    def _execute_in_fork(self, interpreter: WarmInterpreter, job: Job, printed: io.BytesIO) -> Ending:
        def keep(chunk: bytes) -> None:
            printed.write(chunk)
            if printed.tell() > LONGEST_FORK_OUTPUT:
                raise SetupError("it prints too much for a fork")

        return interpreter.execute(job, keep)

    def _why_not_standing(self, ending: Ending, printed: io.BytesIO, job: Job) -> str | None:
        if ending.limit == "time":
            self.group.refusal = "another fork of its warm interpreter hung"
            return "its fork hung, or was too slow"
        # A crash is just what a library that cannot be forked would show, so it is never taken for the bug.
        if ending.limit or ending.code < 0:
            return f"its fork was {how_it_ended(ending)}"
        printed.seek(0)
        evidence = examine_output(printed, self.patterns if ending.code else (), job.script)
        if self.is_expected(ending, evidence):
            return None
        return f"its fork did not end as expected ({how_it_ended(ending)})"


def group_for_forks(jobs: Mapping[Key, tuple[Environment, Job]]) -> dict[Key, ForkGroup]:
    """Return the group of each job that is worth forking.

    The jobs of a group have the same environment, variables and inputs, and open with the same imports.
    """
    alike: dict[Hashable, dict[Key, Opening]] = {}
    environments: dict[Hashable, ForkingEnvironment] = {}
    for key, (environment, job) in jobs.items():
        if not isinstance(environment, ForkingEnvironment) or not _may_be_forked(job):
            continue
        if opening := read_opening(job.script, environment.packages()):
            setting = (
                environment.identity(),
                frozenset(job.variables.items()),
                frozenset(job.inputs.items()),
            )
            alike.setdefault(setting, {})[key] = opening
            environments[setting] = environment

    groups = {}
    for shared_setting, openings in alike.items():
        forking = environments[shared_setting]
        if not forking.can_fork():
            continue
        for shared, members in _by_shared_imports(openings).items():
            answers = frozenset().union(*(openings[key].answers for key in members))
            group = ForkGroup(forking, replace(shared, answers=answers), len(members))
            groups.update(dict.fromkeys(members, group))
    return groups


def _may_be_forked(job: Job) -> bool:
    """Return whether a job runs nothing of a team's, and has the plain isolation that a fork can set up."""
    needs_more = job.gpus or job.view or job.folder or job.confined or job.network or job.installs
    return job.self_contained and not needs_more


def _by_shared_imports(openings: Mapping[Key, Opening]) -> dict[Opening, list[Key]]:
    """Return the openings that are worth a warm interpreter, with the jobs of each."""
    members: dict[Opening, list[Key]] = {}
    for key, opening in openings.items():
        members.setdefault(Opening(opening.imports), []).append(key)
    for opening in sorted(members, key=lambda opening: len(opening.imports), reverse=True):
        if len(members[opening]) > 1:
            continue
        # A job that is alone joins others whose imports it starts with.
        starts = [Opening(opening.imports[:length]) for length in range(1, len(opening.imports))]
        served = [start for start in starts if start in members and _is_large(start) == _is_large(opening)]
        if served:
            members[served[-1]] += members.pop(opening)
        elif not _is_large(opening):
            del members[opening]
    return members


def _is_large(opening: Opening) -> bool:
    return any(module.partition(".")[0] in WORTH_A_SINGLE_FORK for module in opening.modules)
