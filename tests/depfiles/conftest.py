"""The fixture `read`, which reads a dependency file into what it asks for on one Python."""

import pytest

from harness.core.message_paths import shorten_paths_from
from harness.core.model import Runner
from harness.depfiles.listing import InstallChoice
from harness.depfiles.reading import read_side
from harness.project.package_facts import read_facts
from harness.sides.requirements import requirements_of
from tests.support.projects import ROOT

FACTS = read_facts(ROOT)


class Reading:
    """A side as its file declares it, and what it requires on one Python."""

    def __init__(self, declared, python):
        self.declared = declared
        self.listing = declared.listing
        self.required = requirements_of(declared.listing, python, (), FACTS, Runner("cpu"))

    @property
    def lines(self):
        """Each requirement with its pin or its bound, in sorted order."""
        specifiers = dict(self.required.bounds)
        for name, pin in self.required.pins.items():
            specifiers[name] = f"=={pin}"
        return sorted(f"{need}{specifiers.get(need.name, '')}" for need in self.required.needs)


@pytest.fixture
def read(project, monkeypatch):
    """Return a function that reads a side in the project's folder."""
    monkeypatch.chdir(project.root)
    shorten_paths_from(project.root)

    def read(side, python="3.11", **choice):
        return Reading(read_side(side, project.root, InstallChoice(**choice), FACTS), python)

    return read
