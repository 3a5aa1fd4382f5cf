"""The fixtures of the tests of index.html."""

import pytest

from harness.probes.registry import KINDS
from harness.reporters.files import write_gate_reports, write_reports, write_upgrade_reports


@pytest.fixture
def open_report(browse, tmp_path):
    """Give a function that writes the reports of a run, and opens its page in the browser."""

    def write_and_open(results):
        write_reports(tmp_path, results)
        return browse(tmp_path / "index.html")

    return write_and_open


@pytest.fixture
def open_gate_report(browse, tmp_path):
    """Give a function that writes a gate's reports, or with them an upgrade's, and opens the page."""

    def write_and_open(gate_report, upgrade_report=None):
        folder = tmp_path / "reports"
        folder.mkdir(exist_ok=True)
        if upgrade_report:
            write_upgrade_reports(folder, upgrade_report, gate_report, KINDS, tmp_path)
        else:
            write_gate_reports(folder, gate_report, KINDS, tmp_path)
        return browse(folder / "index.html")

    return write_and_open
