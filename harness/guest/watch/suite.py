"""A pytest plugin that watches the code under test. `pytest_recorder.py` starts it on request."""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
import sysconfig
from importlib.util import decode_source
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any, Callable, Generator

from .events import LIVE, SUITE_EVENTS_PREFIX, WATCH
from .loading import CompiledFile, Watcher
from .process import Process, use_up_process_ids
from .result_rewriting import ResultRewriter
from .rewriting import compiled_functions_in
from .seeds import seed_patch_for
from .shared_chance import SharedChance
from .suite_files import is_part_of_a_suite
from .suite_recorder import SuiteRecorder

# A function that is pickled whole runs in a Python without a recorder, in which no site is live.
_START_UP_FILE = "~_repro_not_live.pth"
_START_UP_LINE = (
    f"import builtins, collections; vars(builtins).setdefault({LIVE!r}, collections.defaultdict(bool))\n"
)
_SIGNS_OF_A_COMPILER = re.compile(rb"jit|numba|torch")


def start_watching(job_folder: Path, here: str, config: Any) -> None:
    """Watch the team's modules from now on. The names of its files start in the folder `here`."""
    import pytest

    # Each worker of xdist has a file of its own, since the order of the events says whose they are.
    events_file = f"{SUITE_EVENTS_PREFIX}{os.getpid()}"
    process = Process(job_folder, here, is_main=True, events_file=events_file)
    chance = SharedChance(process.order["salt"])
    recorder = SuiteRecorder(process, chance)
    vars(builtins).update({WATCH: recorder, LIVE: recorder.live})
    if process.may_write_to_environment:
        Path(sysconfig.get_path("purelib"), _START_UP_FILE).write_text(_START_UP_LINE)
    watcher_class = _SteppingWatcher if process.stepper else _SuiteWatcher
    sys.meta_path.insert(0, watcher_class(process, recorder, chance))
    chance.install()
    chance.start_anew("")
    if recorder.is_confirming:
        use_up_process_ids(process.order["shift"])
        recorder.listen_to_warnings()
    if process.gauges:
        process.gauges.install()

    pytest.hookimpl(hookwrapper=True)(_OwnerHooks.pytest_runtest_protocol)
    pytest.hookimpl(hookwrapper=True)(_OwnerHooks.pytest_fixture_setup)
    config.pluginmanager.register(_OwnerHooks(process, recorder, chance), "repro-watcher")


class _SuiteWatcher(Watcher):
    """Compiles the code under test with the recorder's calls. The files of tests stay as they are."""

    def __init__(self, process: Process, recorder: SuiteRecorder, chance: SharedChance) -> None:
        super().__init__(process, recorder)
        self._suite_recorder = recorder
        self._chance = chance

    def watches(self, path: str) -> bool:
        return super().watches(path) and not is_part_of_a_suite(PurePath(self.own_code.name_of(path)))

    def _compile_rewritten(self, source: bytes, path: str, *, is_program: bool) -> CompiledFile:
        recorder = self._suite_recorder
        file = self.own_code.name_of(path)
        tree = ast.parse(source, path)
        compiled_functions = compiled_functions_in(tree) if _SIGNS_OF_A_COMPILER.search(source) else set()
        if recorder.is_confirming:
            rewriter = self.new_rewriter(path, file, is_program=False)
            rewriter.watches_outputs = False
            tree = rewriter.rewrite(tree)
            self.announce(rewriter, decode_source(source))
        ResultRewriter(file, recorder.register_function, compiled_functions, recorder.is_confirming).rewrite(
            tree
        )
        recorder.watched_files.add(path)
        return CompiledFile(compile(tree, path, "exec", dont_inherit=True))

    def _patch_for(self, module: str) -> Callable[[ModuleType], None] | None:
        if module == "numpy.random":
            return self._chance.patch_numpy
        note_draw = self._suite_recorder.note_draw
        return seed_patch_for(module, self._order["shift"], note_draw) or super()._patch_for(module)


class _SteppingWatcher(_SuiteWatcher):
    """Compiles the tests and the code under test so that they can go on past a failure."""

    def watches(self, path: str) -> bool:
        return Watcher.watches(self, path)

    def _compile_rewritten(self, source: bytes, path: str, *, is_program: bool) -> CompiledFile:
        rewriter = self.new_rewriter(path, self.own_code.name_of(path), is_program=False)
        rewriter.watches_outputs = False
        tree = rewriter.rewrite(ast.parse(source, path))
        return CompiledFile(compile(tree, path, "exec", dont_inherit=True))


class _OwnerHooks:
    """The hooks that tell the recorder whose code is running."""

    def __init__(self, process: Process, recorder: SuiteRecorder, chance: SharedChance) -> None:
        self._events = process.events
        self._recorder = recorder
        self._chance = chance
        # The owners that are running, the innermost last. What runs before any file is collected has no name.
        self._owners = [""]
        self._shared_fixtures: set[str] = set()

    def pytest_collectstart(self, collector: Any) -> None:
        self._begin(collector.nodeid)

    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self._owners.append(item.nodeid)
        self._begin(item.nodeid)
        yield
        self._owners.pop()
        # Hypothesis makes up other inputs in each run and in each of its releases.
        if not getattr(getattr(item, "obj", None), "is_hypothesis_test", False):
            holders = [node.nodeid for node in item.listchain()[:-1]]
            fixtures = [_fixture_owner(name) for name in getattr(item, "fixturenames", ())]
            self._events.write("test", name=item.nodeid, relies_on=["", *holders, *fixtures])

    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """Make a shared fixture an owner, since it is chance which test is the first to need it."""
        owner = _fixture_owner(fixturedef.argname)
        # It takes the place of an earlier fixture of that name.
        if owner in self._shared_fixtures:
            self._shared_fixtures.remove(owner)
            self._events.write("forget", name=owner)
        if fixturedef.scope == "function":
            yield
            return
        self._shared_fixtures.add(owner)
        self._owners.append(owner)
        self._begin(owner)
        yield
        self._owners.pop()
        self._begin(self._owners[-1], after=owner)

    def _begin(self, owner: str, after: str = "") -> None:
        self._recorder.begin(owner)
        self._chance.start_anew(owner + after)


def _fixture_owner(name: str) -> str:
    return f"fixture {name}"
