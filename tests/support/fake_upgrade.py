"""An upgrade of made-up packages, whose sides are real values that resolve in memory and are never built."""

from dataclasses import replace
from types import SimpleNamespace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.analysis.source.reading import read_source
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.layout import Layout
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.core.model import Need, Python, Runner
from harness.formats.gate import GateReport
from harness.formats.results import moves
from harness.gate.candidates import Gate
from harness.gate.evaluate import evaluate
from harness.probes.registry import KINDS
from harness.resolve.attempt import NO_SOLUTION
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.search.newest.knowledge import exactly
from harness.sides.candidates import Candidates
from harness.sides.pair import Pair
from harness.sides.side import side_without_a_file
from harness.workflows.upgrade.judging import SetJudge
from harness.workflows.upgrade.memory import Memory
from tests.support.workbench import FACTS, FOLDER, FakeSide, FakeWorkbench

OLD_PYTHON = "3.11"


def versions_of(pins):
    """Return the versions in a text such as `lib==1 base==2`."""
    return dict(pin.split("==") for pin in pins.split())


class FakeIndex:
    """A package index in memory. `releases` has the requirements of each release, under its pin."""

    def __init__(self, releases):
        self._releases = releases

    def versions(self, name):
        """Return a package's versions, the newest first."""
        pins = [pin for pin in self._releases if pin.startswith(f"{name}==")]
        return sorted((pin.removeprefix(f"{name}==") for pin in pins), key=Version, reverse=True)

    def needs_of(self, name, version):
        requirements = map(Requirement, self._releases[f"{name}=={version}"])
        return [Need(requirement.name, str(requirement.specifier)) for requirement in requirements]

    def files(self, name):
        versions = self.versions(name)
        return [SimpleNamespace(version=version, upload_time=None, is_yanked=False) for version in versions]

    def limit_of(self, name, date):
        return date


class FakePinner:
    """A resolver for a FakeIndex. Like uv, it takes a preferred version if it can, and else the newest."""

    def __init__(self, index):
        self._index = index
        interpreters = SimpleNamespace(provide=lambda _: SimpleNamespace(executable=None))
        self.resolver = SimpleNamespace(
            index_for=lambda _: index, build_digests=lambda _: {}, interpreters=interpreters
        )

    def solve(self, request):
        pins = self._completed({}, request.needs, request)
        if pins is None:
            raise SetupError("cannot resolve it", NO_SOLUTION)
        return Resolution(request, pins, None)

    def solve_without_dependencies(self, *_):
        """Find each release to be there for any Python."""

    def with_local_builds(self, resolution):
        return resolution

    def has_several_indexes(self, request):
        return False

    def _completed(self, pins, needs, request):
        """Return the pins with those that the needs add, or None if they contradict each other."""
        if not needs:
            return pins
        need, *other_needs = needs
        for version in self._choices(need.name, pins, request):
            if version not in SpecifierSet(need.specifier):
                continue
            new_needs = [] if need.name in pins else self._index.needs_of(need.name, version)
            if completed := self._completed({**pins, need.name: version}, other_needs + new_needs, request):
                return completed
        return None

    def _choices(self, name, pins, request):
        """Return the versions that a package may take, the best first."""
        if fixed := pins.get(name) or request.held.get(name):
            return [fixed]
        allowed = SpecifierSet(request.bounds.get(name, "")).filter(self._index.versions(name))
        return sorted(allowed, key=lambda version: version != request.prefer.get(name))


class BuildingWorkbench(FakeWorkbench):
    """A workbench that prepares a FakeSide for each real side. No side with an `unbuildable` pin builds."""

    def __init__(self, code, unbuildable, **options):
        super().__init__(code, **options)
        self._unbuildable = unbuildable
        # Each side that it was asked to build, in order.
        self.built = []
        self.session.backend.discard_built = lambda **_: None

    def prepared(self, side):
        prepared = self.once(("prepared", side.key), lambda: self._build(side))
        for pin in prepared.pins.intersection(self._unbuildable):
            raise SetupError(f"Failed to build `{pin}`")
        return prepared

    def identities(self, side):
        return [side.name]

    def _build(self, side):
        prepared = FakeSide(side.name, side.versions, side.python, dict(side.env), session=self.session)
        self.built.append(prepared)
        return prepared


class FakeUpgrade:
    """A gate with these probes, and the pair of sides that have the `old` and the `new` pins.

    The index has the releases of both sides, and the further `releases` with their requirements. The team
    asks for each package of the old side that is not `indirect`, and has its code in `folder`. The other
    keywords are the `cases` and the gate's settings.
    """

    def __init__(
        self,
        old,
        new,
        *probes,
        releases=(),
        indirect=(),
        unbuildable=(),
        new_python=OLD_PYTHON,
        folder=FOLDER,
        **options,
    ):
        all_releases = dict.fromkeys([*old.split(), *new.split()], ()) | dict(releases)
        roots = [name for name in versions_of(old) if name not in indirect]
        old_side = _side("from", versions_of(old), roots, OLD_PYTHON, folder)
        new_side = _side("to", versions_of(new), roots, new_python, folder)
        self.pair = Pair(old_side, new_side, FakePinner(FakeIndex(all_releases)))

        code = None
        if folder != FOLDER:
            scope = ReadingScope(list(old_side.versions))
            code = SideCode(read_source(folder, ()), [folder], scope, FACTS.api)
        self.workbench = BuildingWorkbench(code, unbuildable, **options)
        self.settings = self.workbench.session.settings
        self.gate = Gate(self.workbench, old_side, probes, KINDS)
        self.comparison = self.gate.beside(new_side)

    @property
    def moves(self):
        """What differs between the two sides, Python included."""
        before = {PYTHON: self.pair.old.python, **self.pair.old.versions}
        after = {PYTHON: self.pair.new.python, **self.pair.new.versions}
        return moves(before, after)

    def evaluate(self):
        return evaluate(self.comparison, self.gate.probes)

    def further_sides(self):
        """Return the sides that were built beyond the pair's own two."""
        return [side for side in self.workbench.built if side.name not in ("from", "to")]


def _side(name, versions, roots, python, folder):
    needs = tuple(Need(root) for root in roots if root in versions)
    request = Request(Python(python), FACTS, needs, None, Runner("cpu"))
    side = side_without_a_file(name, Resolution(request, versions, None), folder)
    return replace(side, required=replace(side.required, needs=needs, roots=frozenset(roots), pins=versions))


class FakeSearch(FakeUpgrade):
    """All that `repro upgrade` searches with, for a team in `folder` that has the `old` pins.

    `named` are the requirements that were typed as its arguments.
    """

    def __init__(self, folder, old, *probes, named=(), writes_its_result=False, **options):
        super().__init__(old, old, *probes, folder=folder, **options)
        session = self.workbench.session
        session.folder = folder / "reports"
        session.folder.mkdir(exist_ok=True)
        layout = Layout(folder, folder, roots=[folder])
        self.candidates = Candidates(self.pair, named, self.settings.hold)
        self.memory = Memory(session, self.pair, layout, writes_its_result=writes_its_result)
        unstarted = GateReport.model_validate({"format": 1, "from": {"side": old}, "to": {"side": ""}})
        self.world = SetJudge(self.gate, self.candidates, self.memory, unstarted)

    def resolve(self, pins):
        """Return the old side's versions, but for these pins."""
        return self.world.resolve(exactly(versions_of(pins)), self.world.old)

    def judge(self, pins, only=None):
        """Return the faults of the set with these pins, by a whole gate or by a quick try for `only` some."""
        return list(self.world.judge(self.resolve(pins), only))
