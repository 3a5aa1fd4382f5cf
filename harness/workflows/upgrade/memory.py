"""The answers of an upgrade that stopped, from which the same command goes on."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

from harness.comparison.layout import Layout
from harness.comparison.session import Session
from harness.core.errors import UsageError
from harness.core.text import digest, storable
from harness.execution.jobs import HARNESS_VERSION
from harness.formats.gate import GateReport
from harness.formats.stored import read_stored
from harness.formats.upgrade import STEPS_NAME, SetAnswer, SpotCheck, UpgradeSteps
from harness.project.default_out import is_out_folder
from harness.reporters.gate_folder import reserved
from harness.reporters.report_folder import is_a_rerun
from harness.sides.pair import Pair
from harness.sides.source_tree import SourceTree
from harness.system.files import write_atomically
from harness.system.folder_contents import fingerprints
from harness.system.source_files import files_below


class Memory:
    """The answers of one search.

    One that has finished starts afresh, unless it is repeated to write its result.
    """

    def __init__(self, session: Session, pair: Pair, layout: Layout, *, writes_its_result: bool) -> None:
        self._path = session.folder / STEPS_NAME
        self._question = _question(session, pair, layout)
        self.answers: dict[str, SetAnswer] = {}
        self.spot_checks: dict[str, SpotCheck] = {}
        with contextlib.suppress(UsageError):
            last = read_stored(self._path, UpgradeSteps, "")
            goes_on = writes_its_result or not last.finished
            if last.question == self._question and goes_on and not session.settings.fresh:
                self.answers = last.answers
                self.spot_checks = last.spot_checks
        for answer in self.answers.values():
            if answer.gate:
                answer.gate = GateReport.model_validate(_without_logs(answer.gate.model_dump()))

    def save(self, *, finished: bool = False) -> None:
        """Store the answers, without the sets that have a doubt, which the next run may settle."""
        answers = {}
        for key, answer in self.answers.items():
            if not any(fault.doubt for fault in answer.faults):
                answers[key] = answer
        steps = UpgradeSteps(
            format=1,
            question=self._question,
            finished=finished,
            answers=answers,
            spot_checks=self.spot_checks,
        )
        write_atomically(
            self._path, UpgradeSteps.model_validate(storable(steps.model_dump())).model_dump_json()
        )


def carry_steps(last_folder: Path, folder: Path) -> None:
    """Copy the answers of the search in another folder, if it has any, so that this one goes on from them."""
    if (last_folder / STEPS_NAME).is_file():
        write_atomically(folder / STEPS_NAME, (last_folder / STEPS_NAME).read_bytes())


def _question(session: Session, pair: Pair, layout: Layout) -> str:
    """Return a digest of all that the answers depend on. It holds no time and no place of the checkout."""
    settings = [
        repr(session.settings.model_copy(update={"fresh": False})),
        session.settings.variables(new_side=True),
    ]
    cases = [case.script.hex() for case in session.cases]
    packages = [dict(pair.old.resolution.pins), pair.resolver.build_digests(pair.old.resolution)]
    pythons = [pair.old.python, pair.new.python]
    sources = [_fingerprints(session, layout), _beyond_the_folder(pair.old.source)]
    return digest(settings, pythons, packages, sources, cases, HARNESS_VERSION)


def _beyond_the_folder(tree: SourceTree) -> dict[str, str]:
    """Return what a source has otherwise than the folder, which is nothing without an edit."""
    differences = {os.path.relpath(path, tree.folder): "absent" for path in tree.removed}
    for path in tree.replaced:
        content = "no file"
        if located := tree.located(path):
            with located.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        differences[os.path.relpath(path, tree.folder)] = content
    return differences


def _fingerprints(session: Session, layout: Layout) -> dict[str, dict[str, str]]:
    """Return the fingerprints of the team's files, under the relative path of each root."""
    out = session.folder.resolve()
    reports = reserved(out)
    left_out = {out, out / "logs"}
    if is_a_rerun(out) and is_out_folder(out.parent):
        left_out.add(out.parent)
    by_root = {}
    for root in layout.roots:
        files = files_below(root, left_out, lambda *_: None)
        # The .git of a worktree or a submodule is a file, which says where the checkout is.
        paths = [path for path, _ in files if path not in reports and path.name != ".git"]
        by_root[layout.relative(root)] = fingerprints(root, paths)
    return by_root


def _without_logs(value: Any) -> Any:
    """Return a stored report without the names of its logs, since those of an earlier run are gone."""
    if isinstance(value, list):
        return list(map(_without_logs, value))
    if not isinstance(value, dict):
        return value
    cleaned = {key: _without_logs(part) for key, part in value.items()}
    if "kind" in cleaned and "log" in cleaned:
        cleaned["log"] = None
        cleaned["old_log"] = None
    return cleaned
