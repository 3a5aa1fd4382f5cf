"""Values for tests to build on: a case, a cell's result, a night's results, and a hostile text."""

import datetime

from harness.core.model import Case, Python, Signature, Stack, Variant
from harness.formats.results import CellResult, Results

CASE = Case(
    name="a",
    script=b"",
    title="A bug",
    signature=Signature(("the bug",)),
    applies=(),
    affected=((),),
    reported=Stack("reported", "reported", Python("3.11")),
    variants=(Variant("bug"),),
    timeout=10,
    memory=2**30,
    cpus=1,
)


def cell_result(outcome="clean", status="pass", **fields):
    """Return a cell's result, with plausible values for the fields that are not given."""
    defaults = {
        "case": "a",
        "variant": "bug",
        "stack": "s",
        "runner": "cpu",
        "backend": "local",
        "reason": "why",
        "expected": "clean",
        "python": None,
    }
    if outcome not in ("error", "skipped"):
        defaults["python"] = "3.11.7"
        if status == "pass":
            defaults["expected"] = outcome
    return CellResult(outcome=outcome, status=status, **(defaults | fields))


def nightly_results(day, *cells, **fields):
    """Return the results of a run on this day of 2026, counted from 1."""
    started = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(days=day - 1)
    return Results(format=1, run_id=f"run{day}", started=started.isoformat(), cells=list(cells), **fields)


# It tries to break out of HTML, XML, Markdown, a CI log, a terminal and a template.
HOSTILE_TEXT = (
    "</script><script>document.title='owned'</script><img src=x onerror=alert(1)> | a | ]]> `b` **c** "
    "[d](e)\n"
    "::error title=x::<b>@team</b> ##[error]f \x1b[31m\x08 \u202e <!-- {{ 7 }} `|<script>"
)
