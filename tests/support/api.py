"""The `api` probe on two plain Pythons, without the environments that a gate would build."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from harness.backends.base import Job
from harness.core.evidence import Ending
from harness.probes.api.probe import Api
from harness.probes.imports.order import ImportGraph
from harness.probes.interface import Evaluation
from harness.probes.names.reading import read_uses
from harness.probes.prepared_side import Finished
from harness.probes.registry import AllSettings
from harness.probes.source.reading import read_source
from harness.project.package_facts import read_facts
from harness.system.secrecy import Secrets
from harness.system.threads import in_background


@dataclass
class PlainSide:
    """`libraries` is a folder for its Python's path."""

    interpreter: str
    libraries: Path
    scratch: Path
    python: str = "3.11"
    processes: int = 0

    @property
    def label(self):
        return f"{self.python} {self.libraries}"

    def job(self, name, script):
        return Job(name, script.read_bytes(), 60, 2**30)

    def execute(self, job, subject, alone):
        self.processes += 1
        root = Path(tempfile.mkdtemp(dir=self.scratch))
        for folder in ("script", "in", "out"):
            (root / folder).mkdir()
        (root / "script/job.py").write_bytes(job.script)
        for name, source in job.inputs.items():
            (root / "in" / name).write_bytes(source) if isinstance(source, bytes) else shutil.copytree(
                source, root / "in" / name
            )
        variables = os.environ | {"PYTHONPATH": str(self.libraries)}
        done = subprocess.run([self.interpreter, root / "script/job.py"], cwd=root, env=variables)
        return Finished(Ending(done.returncode), "api.log", root / "out")


def ask(folder, old, new, strict=False):
    """What the probe finds in the team's folder, whose packages.toml may add facts."""
    graph = ImportGraph(read_source(folder, ()), [folder])
    session = SimpleNamespace(
        facts=read_facts(folder), settings=AllSettings(strict=strict), secrets=Secrets([])
    )
    uses = in_background(lambda: read_uses(graph, standard=old.python != new.python))
    baseline = SimpleNamespace(
        session=session, import_graph=graph, library_uses=uses, pair=SimpleNamespace(old=old)
    )
    found = Evaluation()
    Api(baseline).compare(new, lambda side: side, None, found)
    return found
