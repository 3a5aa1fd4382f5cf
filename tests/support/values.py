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


def cell(outcome="clean", status="pass", **fields):
    ran = outcome not in ("error", "skipped")
    known = {
        "case": "a",
        "variant": "bug",
        "stack": "s",
        "runner": "cpu",
        "backend": "local",
        "reason": "why",
    }
    known |= {
        "expected": outcome if ran and status == "pass" else "clean",
        "python": "3.11.7" if ran else None,
    }
    return CellResult(outcome=outcome, status=status, **known | fields)


def night(day, *cells, **fields):
    started = (datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(day - 1)).isoformat()
    return Results(format=1, run_id=f"run{day}", started=started, cells=list(cells), **fields)


HOSTILE = (
    "</script><script>document.title='owned'</script><img src=x onerror=alert(1)> | a | ]]> `b` **c** "
    "[d](e)\n"
    "::error title=x::<b>@team</b> ##[error]f \x1b[31m\x08 \u202e <!-- {{ 7 }} `|<script>"
)
