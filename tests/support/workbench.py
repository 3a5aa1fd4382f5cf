"""A workbench that builds nothing, for testing the gate's rules in-process."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

from harness.analysis.source.reading import Source
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.error import printed_error
from harness.comparison.observation import Observation
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.formats.kinds import Kind
from harness.probes.observing import ObservingProbe
from harness.probes.registry import AllSettings
from harness.project.package_facts import read_facts
from harness.sides.source_tree import SourceTree
from harness.system.secrecy import Secrets
from harness.system.threads import Once

FOLDER = Path("/team")
FACTS = read_facts(FOLDER)


@dataclass(frozen=True)
class FakeSide:
    """Stands for a side, and for the same side once it is prepared.

    Each package has one module, of its name.
    """

    name: str
    versions: dict = field(default_factory=dict)
    python: str = "3.11"
    can_be_built: bool = True
    source: SourceTree = field(default_factory=lambda: SourceTree(FOLDER))
    notes: tuple = ()
    results: Once = field(default_factory=Once, init=False)

    @property
    def key(self):
        return self.name

    def again(self):
        return replace(self, name=f"{self.name} again")

    def providers(self):
        return {package: {package} for package in self.versions}

    def workspace(self):
        pass

    def discard_workspace(self):
        pass


class FakeWorkbench:
    """Takes each side as prepared already. The keywords are the gate's settings."""

    def __init__(self, code=None, facts=FACTS, cases=(), **settings):
        self._code = code or SideCode(Source(), [], ReadingScope(()), facts.api)
        self.once = Once().get
        self.discarded = []
        self.session = SimpleNamespace(
            facts=facts,
            cases=cases,
            settings=AllSettings(**settings),
            secrets=Secrets([]),
            activity=Activity(),
            runner=SimpleNamespace(name="cpu"),
            backend=SimpleNamespace(capacity=SimpleNamespace(jobs=1)),
        )

    def code(self, side):
        return self._code

    def prepared(self, side):
        if not getattr(side, "can_be_built", True):
            raise SetupError(f"{side.name} cannot be built.")
        return side

    def prepared_in_folder(self, side, pytest, traced):
        return self.prepared(side)

    def shared_workspace(self, side):
        return None

    def discard_workspaces(self, side):
        self.discarded.append(side.name)


@dataclass(eq=False)
class ScriptedProbe(ObservingProbe):
    """A probe whose results a test decides.

    Each of the `things` is a function from a side to a state, or to the message of a failure.
    """

    things: dict
    kind: Kind = field(default_factory=lambda: Kind("thing", "thing", cost=1, rank=1))
    in_folder: bool = False
    # The name of each side that it ran on, with the names that were wanted there.
    runs: list = field(default_factory=list)

    def observe(self, side, comparison, old):
        self.runs.append((side.name, comparison.only))
        return {name: _observation(result_on(side)) for name, result_on in self.things.items()}


def _observation(result):
    if result in ("passed", "failed", "error", "skipped"):
        return Observation(result)
    return Observation("failed", result, error=printed_error(result))
