"""Every probe, in the order in which a gate runs them."""

from pydantic import create_model

from harness.comparison.settings import Settings
from harness.probes.api.probe import Api
from harness.probes.cases import KnownBugs
from harness.probes.checks import Checks
from harness.probes.demands import Demands
from harness.probes.files import Files
from harness.probes.imports.pins import Pins
from harness.probes.imports.probe import Imports
from harness.probes.installs import Installs
from harness.probes.interface import Probe
from harness.probes.models import Models
from harness.probes.not_run import NotRun
from harness.probes.scripts.probe import Scripts
from harness.probes.tests.probe import Suite

PROBES: tuple[type[Probe], ...] = (
    Files,
    Imports,
    Pins,
    Api,
    Models,
    Installs,
    Suite,
    Checks,
    Scripts,
    Demands,
    NotRun,
    KnownBugs,
)
_OWN_SETTINGS = dict.fromkeys(probe.settings_class for probe in reversed(PROBES))
AllSettings: type[Settings] = create_model(
    "AllSettings", __base__=tuple(one for one in _OWN_SETTINGS if one is not Settings)
)
