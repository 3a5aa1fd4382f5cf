"""Runs the probes that read code on two plain Pythons, without the environments that a gate would build."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from harness.analysis.source.reading import read_source
from harness.backends.base import Job
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.observation import GONE
from harness.comparison.prepared_side import Finished
from harness.comparison.rules import own_category
from harness.core.evidence import Ending
from harness.core.model import Python
from harness.formats.places import place_text
from harness.probes.api.probe import Api
from harness.probes.imports.probe import Imports
from harness.probes.imports.reaching import ReachedImports
from harness.project.package_facts import read_facts
from harness.sides.source_tree import SourceTree
from harness.system.threads import Once
from tests.support.workbench import FACTS, FOLDER, FakeWorkbench


@dataclass
class PlainSide:
    """A side that is just an interpreter, with the folder `libraries` on its path."""

    interpreter: str
    libraries: Path
    scratch: Path
    python: str = "3.11"
    # How many jobs it has run.
    processes: int = 0
    logs: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    results: Once = field(default_factory=Once)
    source: SourceTree = field(default_factory=lambda: SourceTree(FOLDER))

    @property
    def label(self):
        return f"{self.python} {self.libraries}"

    @property
    def resolution(self):
        request = SimpleNamespace(python=Python(self.python))
        return SimpleNamespace(request=request, requirements=lambda: {"lib": str(self.libraries)})

    @property
    def session(self):
        backend = SimpleNamespace(capacity=SimpleNamespace(jobs=2))
        return SimpleNamespace(backend=backend, facts=FACTS, kept=None)

    def masked(self, text):
        return text

    def write_log(self, subject, text):
        self.logs[subject] = text
        return subject

    def job(self, name, script, *args):
        return Job(name, script.read_bytes(), 60, 2**30, args)

    def execute(self, job, subject, alone):
        self.processes += 1
        root = Path(tempfile.mkdtemp(dir=self.scratch))
        for folder in ("script", "in", "out"):
            (root / folder).mkdir()
        (root / "script/job.py").write_bytes(job.script)
        for name, source in job.inputs.items():
            if isinstance(source, bytes):
                (root / "in" / name).write_bytes(source)
            else:
                shutil.copytree(source, root / "in" / name)
        variables = os.environ | {"PYTHONPATH": str(self.libraries)}
        completed = subprocess.run(
            [self.interpreter, root / "script/job.py", *job.args], cwd=root, env=variables
        )
        return Finished(Ending(completed.returncode), "api.log", root / "out")


def ask(folder, old, new, *, strict=False, isolates=True):
    """Return what the `api` probe finds in the team's folder, whose packages.toml may add facts."""
    comparison = comparison_of(folder, old, new, strict=strict)
    comparison.session.backend.isolates = lambda: isolates
    return Api().compare(comparison)


def broken_imports(folder, old, new):
    """Return the places of the imports that only the new side fails, and of those that were not tried."""
    comparison = comparison_of(folder, old, new)
    before = Imports().observe(comparison.prepared(old), comparison, None)
    after = Imports().observe(comparison.prepared(new), comparison, before)
    broken = [name for name in after if own_category(before.get(name, GONE), after[name]) == "introduced"]
    places = {place_text(location) for name in broken for location in after[name].locations}
    untried = comparison.workbench.once((ReachedImports, comparison.code), None).untried
    return sorted(places), list(map(place_text, untried))


def comparison_of(folder, old, new, *, strict=False):
    facts = read_facts(folder)
    scope = ReadingScope((), with_standard_library=old.python != new.python)
    code = SideCode(read_source(folder, ()), [folder], scope, facts.api)
    for side in (old, new):
        side.results = Once()
    return Comparison(FakeWorkbench(code, facts, strict=strict), old, new)
