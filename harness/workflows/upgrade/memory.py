"""The answers of an upgrade that stopped, from which the same command goes on."""

import contextlib
import os

from harness.comparison.baseline import Baseline
from harness.core.errors import UsageError
from harness.core.text import digest, storable
from harness.execution.jobs import HARNESS_VERSION
from harness.formats.stored import read_stored
from harness.formats.upgrade import STEPS_NAME, SetAnswer, UpgradeSteps
from harness.reporters.gate_folder import reserved
from harness.system.files import write_atomically
from harness.system.folder_contents import fingerprints
from harness.system.source_files import files_below


class Memory:
    """A search that has finished starts afresh, unless it is repeated only to `write` its result."""

    def __init__(self, baseline: Baseline, write: bool) -> None:
        self._path, self._question = baseline.session.folder / STEPS_NAME, _question(baseline)
        self.answers: dict[str, SetAnswer] = {}
        with contextlib.suppress(UsageError):
            last = read_stored(self._path, UpgradeSteps, "")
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
        steps = UpgradeSteps(format=1, question=self._question, finished=finished, answers=answers)
        write_atomically(
            self._path, UpgradeSteps.model_validate(storable(steps.model_dump())).model_dump_json()
        )


def _question(baseline: Baseline) -> str:
    """Return a digest of all that the answers depend on. It holds no time and no place of the checkout."""
    session, old = baseline.session, baseline.pair.old
    settings = repr(session.settings.model_copy(update={"fresh": False})), session.settings.variables(True)
    cases = [case.script.hex() for case in baseline.cases]
    packages = [dict(old.resolution.pins), baseline.pair.resolver.builds(old.resolution)]
    pythons = [old.python, baseline.pair.new.python]
    return digest(settings, pythons, packages, _files(baseline), cases, HARNESS_VERSION)


def _files(baseline: Baseline) -> dict[str, dict[str, str]]:
    """Return the fingerprints of the team's files, under the path of each root from this folder."""
    out = baseline.session.folder.resolve()
    reports = reserved(out)
    files = {}
    for root in baseline.session.workspaces.layout.roots:
        found = files_below(root, {out, out / "logs"}, lambda *_: None)
        # The .git of a worktree or a submodule is a file, which says where the checkout is.
        paths = [path for path, _ in found if path not in reports and path.name != ".git"]
        files[os.path.relpath(root)] = fingerprints(root, paths)
    return files
