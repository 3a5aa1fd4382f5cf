"""The page of options is what the commands' help gives."""

from tests.docs.options_page import render_page
from tests.support.projects import ROOT


def test_the_options_page_is_current():
    assert (ROOT / "docs/options.md").read_text() == render_page(), "`make lock` writes it"
