"""The fixtures of the tests of index.html."""

import pytest

from harness.reporters.files import write_reports


@pytest.fixture
def open_report(browse, tmp_path):
    """Give a function that writes the reports of a run, and opens its page in the browser."""

    def write_and_open(results):
        write_reports(tmp_path, results)
        return browse(tmp_path / "index.html")

    return write_and_open
