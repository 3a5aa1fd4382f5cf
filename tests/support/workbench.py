"""A workbench that builds nothing, for testing the gate's rules in-process."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

from harness.analysis.edits.edit import SourceEdit
from harness.analysis.source.reading import Source
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.error import printed_error
from harness.comparison.finding import Finding
from harness.comparison.observation import Observation
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.formats.kinds import Kind
from harness.formats.places import read_place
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
    """A stand-in for a side, and for the same side once it is prepared.

    Each package has one module, of its name.
    """

    name: str
    versions: dict = field(default_factory=dict)
    python: str = "3.11"
    variables: dict = field(default_factory=dict)
    can_be_built: bool = True
    source: SourceTree = field(default_factory=lambda: SourceTree(FOLDER))
    notes: tuple = ()
    session: object = None
    results: Once = field(default_factory=Once, init=False)

    @property
    def key(self):
        return self.name

    @property
    def pins(self):
        return {f"{name}=={version}" for name, version in self.versions.items()}

    def again(self):
        return replace(self, name=f"{self.name} again")

    def providers(self):
        return {package: {package} for package in self.versions}

    def masked(self, text):
        return text

    def workspace(self):
        pass

    def discard_workspace(self):
        pass


class FakeWorkbench:
    """A workbench that takes each side as prepared already. The keywords are the gate's settings."""

    def __init__(self, code=None, facts=FACTS, cases=(), **settings):
        self._code = code or SideCode(Source(), [], ReadingScope(()), facts.api)
        self.once = Once().get
        # The names of the sides whose workspaces were removed.
        self.discarded = []
        keys = {name.replace("_", "-"): value for name, value in settings.items()}
        self.session = SimpleNamespace(
            facts=facts,
            cases=cases,
            settings=AllSettings.model_validate(keys),
            secrets=Secrets([]),
            activity=Activity(),
            runner=SimpleNamespace(name="cpu"),
            backend=SimpleNamespace(capacity=SimpleNamespace(jobs=1), isolates=lambda: True),
        )

    def code(self, side):
        return self._code

    def edit(self, old, new):
        return SourceEdit(old.source, new.source)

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

    Each of the `results` is a function from a side to a state, or to the message of a failure.
    """

    results: dict
    kind: Kind = field(default_factory=lambda: Kind("thing", "thing", cost=1, rank=1))
    in_folder: bool = False
    # The name of each side that it ran on, with the names that were wanted there.
    runs: list = field(default_factory=list)

    def observe(self, side, comparison, old):
        self.runs.append((side.name, comparison.only))
        return {name: _observation(result_on(side)) for name, result_on in self.results.items()}


def _observation(result):
    if result in ("passed", "failed", "error", "skipped"):
        return Observation(result)
    return Observation("failed", result, error=printed_error(result))


def fails_if(is_broken, message="AssertionError"):
    """Return a result for a ScriptedProbe, which fails with this message on the sides that are broken."""

    def result_on(side):
        return message if is_broken(side) else "passed"

    return result_on


def fails_with(*pins, message="AssertionError"):
    """Return a result for a ScriptedProbe, which fails beside any of these pins, such as `lib==2`."""
    return fails_if(lambda side: not side.pins.isdisjoint(pins), message)


def broken_finding(kind, name, message="", *places, after="failed", traceback="", **fields):
    """Return a finding that passed on the old side, and has this error at these places on the new one."""
    error = printed_error(message, traceback)
    locations = list(map(read_place, places))
    return Finding(kind, name, "introduced", "passed", after, message, error, locations, **fields)
