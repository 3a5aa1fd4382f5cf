"""The files of a report, all made from one set of results."""

from functools import cache
from pathlib import Path

from harness.formats.results import FILE_NAME, Results
from harness.reporters.junit import render_junit
from harness.reporters.markdown import render_summary
from harness.system.files import write_atomically

JUNIT_NAME, SUMMARY_NAME, PAGE_NAME = "junit.xml", "summary.md", "index.html"
REPORT_NAMES = (FILE_NAME, JUNIT_NAME, SUMMARY_NAME, PAGE_NAME)


def write_reports(folder: Path, results: Results, with_page: bool = True) -> None:
    write_atomically(folder / FILE_NAME, results.model_dump_json(indent=1) + "\n")
    write_atomically(folder / JUNIT_NAME, render_junit(results, folder))
    write_atomically(folder / SUMMARY_NAME, render_summary(results))
    if with_page:
        # Jinja is slow to import, and a run that is starting has no page yet.
        from harness.reporters.page import render_page

        write_atomically(folder / PAGE_NAME, render_page(results, folder))


@cache
def prepare_page() -> None:
    """Does ahead what takes most of a small page's time."""
    from harness.reporters import html, page

    html.compile_ahead(page.TEMPLATE)
