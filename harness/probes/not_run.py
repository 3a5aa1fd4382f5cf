"""What none of the other probes ran: a call may keep its name and its arguments, and still fail."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from harness.core.errors import shown
from harness.formats.gate import ONLY_READ, Finding, UnrunCall
from harness.probes.baseline import Baseline
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.probes.moved_calls import MovedCall
from harness.probes.settings import Option, Settings
from harness.sides.side import Side

MOST_SUGGESTED = 5
_TEST = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_NO_PROGRAMS = ("setup.py", "conf.py", "noxfile.py", "__init__.py", "versioneer.py")


class NotRunSettings(Settings):
    require_run: Annotated[
        bool, Option(None, "Give no `allowed` unless each of your calls into changed packages ran.")
    ] = False


@dataclass
class NotRun(ComparingProbe):
    baseline: Baseline
    kind = "call"
    settings_class = NotRunSettings

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        baseline, workspace = self.baseline, self.baseline.workspace_of(candidate)
        required = baseline.session.settings.of(NotRunSettings).require_run
        if all(one.finding.kind in ONLY_READ for one in found.compared):
            found.suggested = _suggestions(baseline)
            found.problems += ["None of your code was run, and --require-run asks for that."] * required
            return
        lines = baseline.run_by_scripts.get(candidate.name, set())
        unrun = baseline.moved_calls.not_among(lines | (workspace.lines_run() if workspace else set()))
        found.not_run = _by_name(unrun)
        left = set(map(id, unrun))
        tried = {name for one in baseline.moved_calls.calls if id(one) not in left for name in one.packages}
        found.untried = sorted({name for one in unrun for name in one.packages} - tried)
        for one in found.not_run if required else ():
            reason = f"it calls into {' and '.join(one.packages)}, and no script, test or check ran it"
            finding = Finding(
                kind=self.kind,
                name=one.name,
                before="unrun",
                after="unrun",
                reason=reason,
                used_at=one.used_at,
            )
            found.compared += [Compared("unknown", finding)] * (only is None or one.name in only)


def _by_name(calls: Sequence[MovedCall]) -> list[UnrunCall]:
    places: dict[tuple[str, tuple[str, ...]], dict[str, None]] = {}
    for one in calls:
        places.setdefault((one.name, tuple(one.packages)), {})[one.unit.place(one.line)] = None
    return [
        UnrunCall(name=name, packages=list(packages), used_at=list(some))
        for (name, packages), some in places.items()
    ]


def _suggestions(baseline: Baseline) -> list[str]:
    """Those nearest to the top come first."""
    files = sorted(baseline.import_graph.files, key=lambda path: (len(path.parts), path))
    tests = [path for path in files if _TEST.fullmatch(path.name)]
    folders = dict.fromkeys(map(_folder_of_tests, (path for path in tests if path.name != "conftest.py")))
    others = [path for path in files if path.name not in _NO_PROGRAMS and not _TEST.fullmatch(path.name)]
    scripts = [path for path in others if path.suffix != ".ipynb" and _is_program(baseline, path)]
    notebooks = [path for path in others if path.suffix == ".ipynb"]
    groups = [
        ("script", list(map(shown, scripts))),
        ("script", list(map(shown, notebooks))),
        ("tests", list(map(shown, folders))),
        ("model", list(map(shown, baseline.source.models))),
    ]
    return [f"--{option} {shlex.quote(one)}" for option, some in groups for one in some[:MOST_SUGGESTED]]


def _folder_of_tests(path: Path) -> Path:
    inside = (one for one in reversed(path.parents) if Path.cwd() in one.parents)
    return next((one for one in inside if one.name in ("test", "tests")), path)


def _is_program(baseline: Baseline, path: Path) -> bool:
    """It has a main guard, or is in no package and does something by itself."""
    text = baseline.import_graph.files[path][0].text
    if re.search(r"(?m)^if .*__name__.*__main__", text):
        return True
    acts = re.search(r"(?m)^(?:[\w.]+\(|for |with |while )", text)
    return bool(acts) and not path.with_name("__init__.py").exists()
