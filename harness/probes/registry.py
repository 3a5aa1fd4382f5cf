"""Every probe. A new one is its module, and its line here. Those that follow up run in this order."""

from pydantic import create_model

from harness.comparison.settings import Settings
from harness.formats.kinds import Kinds
from harness.probes.api.probe import Api
from harness.probes.api.seen_classes import SeenClasses
from harness.probes.checks import Checks
from harness.probes.demands import Demands
from harness.probes.files import Files
from harness.probes.imports.own_imports import OwnImports
from harness.probes.imports.pins import Pins
from harness.probes.imports.probe import Imports
from harness.probes.imports.whole_orders import WholeOrders
from harness.probes.installs import Installs
from harness.probes.interface import Probe
from harness.probes.known_bugs.probe import KnownBugs
from harness.probes.later_breaks import LaterBreaks
from harness.probes.models.probe import Models
from harness.probes.not_run import NotRun
from harness.probes.scripts.probe import Scripts
from harness.probes.slices.probe import Slices
from harness.probes.tests.probe import Suite
from harness.probes.tests.results_probe import SuiteResults

PROBES: tuple[type[Probe], ...] = (
    Files,
    Imports,
    OwnImports,
    Pins,
    Api,
    Models,
    Installs,
    Suite,
    SuiteResults,
    Checks,
    Scripts,
    Slices,
    LaterBreaks,
    SeenClasses,
    WholeOrders,
    Demands,
    NotRun,
    KnownBugs,
)
KINDS = Kinds(probe.kind for probe in PROBES)
# A class's options come after those of the classes that follow it among the bases.
_OWN_SETTINGS = [probe.settings_class for probe in reversed(PROBES) if probe.settings_class is not Settings]
AllSettings: type[Settings] = create_model("AllSettings", __base__=tuple(dict.fromkeys(_OWN_SETTINGS)))
