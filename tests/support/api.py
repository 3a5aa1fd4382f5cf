"""Runs the probes that read code on two plain Pythons, without the environments that a gate would build."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.reading import read_uses
from harness.analysis.source.reading import read_source
from harness.backends.base import Job
from harness.comparison.prepared_side import Finished
from harness.comparison.rules import GONE, own_category
from harness.comparison.version_checks import VersionChecks
from harness.core.evidence import Ending
from harness.core.model import Python
from harness.probes.api.probe import Api
from harness.probes.imports.probe import Imports
from harness.probes.imports.reaching import ReachedImports
from harness.probes.interface import Evaluation
from harness.probes.registry import AllSettings
from harness.project.package_facts import read_facts
from harness.system.secrecy import Secrets
from harness.system.threads import in_background


@dataclass
class PlainSide:
    """A side that is just an interpreter, with the folder `libraries` on its path."""

    interpreter: str
    libraries: Path
    scratch: Path
    python: str = "3.11"
    # How many jobs it has run.
    processes: int = 0
    variables: dict = field(default_factory=dict)

    @property
    def label(self):
        return f"{self.python} {self.libraries}"

    @property
    def resolution(self):
        request = SimpleNamespace(python=Python(self.python))
        return SimpleNamespace(request=request, requirements=lambda: {"lib": str(self.libraries)})

    @property
    def session(self):
        return SimpleNamespace(backend=SimpleNamespace(capacity=SimpleNamespace(jobs=2)))

    def masked(self, text):
        return text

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


def ask(folder, old, new, *, strict=False):
    """Return what the `api` probe finds in the team's folder, whose packages.toml may add facts."""
    graph = ImportGraph(read_source(folder, ()), [folder])
    session = SimpleNamespace(
        facts=read_facts(folder), settings=AllSettings(strict=strict), secrets=Secrets([])
    )
    uses = in_background(lambda: read_uses(graph, standard=old.python != new.python))
    checks = VersionChecks(graph, uses.result(), session.facts.api)
    baseline = SimpleNamespace(
        version_checks=lambda: checks,
        session=session,
        import_graph=graph,
        library_uses=uses,
        pair=SimpleNamespace(old=old),
    )
    evaluation = Evaluation()
    Api(baseline).compare(new, lambda side: side, None, evaluation)
    return evaluation


def broken_imports(folder, old, new):
    """Return the places of the imports that only the new side fails, and of those that were not tried."""
    graph = ImportGraph(read_source(folder, ()), [folder])
    reached = ReachedImports(VersionChecks(graph, read_uses(graph), read_facts(folder).api))
    probe = Imports(lambda side: reached)
    before = probe.observe(old, None, None)
    after = probe.observe(new, before, None)
    broken = [name for name in after if own_category(before.get(name, GONE), after[name]) == "introduced"]
    return sorted({place for name in broken for place in after[name].used_at}), reached.untried
