"""The answers of an upgrade that stopped, from which the same command goes on."""

import contextlib
import os

from harness.core.errors import UsageError
from harness.core.text import digest, storable
from harness.formats.stored import read_stored
from harness.formats.upgrade import STEPS_NAME, Answer, Steps
from harness.probes.baseline import Baseline
from harness.reporters.gate_folder import reserved
from harness.resolve.local_archives import last_changes
from harness.system.files import write_atomically
from harness.system.source_files import files_below


class Memory:
    """A search that has finished starts afresh, unless it is repeated only to `write` its result."""

    def __init__(self, baseline: Baseline, write: bool) -> None:
        self._path, self._question = baseline.session.folder / STEPS_NAME, _question(baseline)
        self.answers: dict[str, Answer] = {}
        with contextlib.suppress(UsageError):
            last = read_stored(self._path, Steps, "")
            if (
                last.question == self._question
                and (write or not last.finished)
                and not baseline.session.settings.fresh
            ):
                self.answers = last.answers

    def save(self, finished: bool = False) -> None:
        """Without what had no answer, which the next run may find."""
        answers = {
            key: one for key, one in self.answers.items() if not any(fault.doubt for fault in one.faults)
        }
        steps = Steps(format=1, question=self._question, finished=finished, answers=answers)
        write_atomically(self._path, Steps.model_validate(storable(steps.model_dump())).model_dump_json())


def _question(baseline: Baseline) -> str:
    session, old = baseline.session, baseline.pair.old
    files, folder = [], session.folder.resolve()
    reports = reserved(folder)
    for root in session.workspaces.layout.roots:
        for path, _ in files_below(root, {folder, folder / "logs"}, lambda *_: None):
            with contextlib.suppress(OSError):
                state = os.stat(path)
                files += [(str(path), state.st_size, state.st_mtime_ns)] * (path not in reports)
    settings = repr(session.settings.model_copy(update={"fresh": False})), session.settings.variables(True)
    cases = [case.script.hex() for case in baseline.cases]
    resolver = baseline.pair.resolver
    packages = [
        dict(old.resolution.pins),
        resolver.builds(old.resolution),
        last_changes(resolver.uv.settings),
    ]
    return digest(settings, old.python, baseline.pair.new.python, packages, files, cases)
