"""Runs in each state that a report has to tell apart."""

from harness.formats.changes import compare_with_baseline
from harness.formats.results import CaseSummary
from tests.support.values import cell_result, nightly_results

CASES = {
    "imports": CaseSummary(title="Templates cannot be imported", workarounds={"pin": "Pin it."}),
    "fits": CaseSummary(title="The loss is wrong"),
}
OLD = "jinja-jinja22.11.3"
NEW = "jinja-jinja23.0.0"
BUG = {"outcome": "reproduced", "reason": "ImportError: no soft_unicode"}


def cell_on(stack, case="imports", markupsafe="2.0.1", numpy="1.26.4", **fields):
    version = stack.removeprefix("jinja-jinja2")
    pins = {"jinja2": version, "markupsafe": markupsafe, "numpy": numpy, "h5py": "3.0.0"}
    ran = fields.get("outcome") not in ("error", "skipped")
    stack_fields = {"stack": stack, "group": "jinja", "stack_versions": (f"jinja2 {version}",)}
    return cell_result(case=case, packages=pins if ran else {}, **stack_fields | fields)


def skipped_on(stack, reason, **fields):
    return cell_on(stack, outcome="skipped", status="skip", reason=reason, **fields)


def usual(day, *replacements, **fields):
    """Return a run in which all is as expected, but for the cells that `replacements` replace."""
    cells = [
        cell_on(OLD, markupsafe="2.1.0", **BUG),
        cell_on(NEW, markupsafe="2.1.0", reason="exited 0"),
        cell_on(OLD, variant="pin", reason="exited 0 where the bug reproduced"),
        skipped_on(NEW, "the bug is not expected here", variant="pin"),
        cell_on(OLD, "fits", reason="exited 0"),
        cell_on(NEW, "fits", reason="exited 0"),
        skipped_on(OLD, "needs 1 GPU, and the machine has none", runner="gpu"),
    ]
    cells_by_key = {result.key: result for result in (*cells, *replacements)}
    return nightly_results(day, *cells_by_key.values(), cases=CASES, **fields)


def failing():
    return usual(1, cell_on(OLD, "fits", outcome="broken", status="fail", reason="exit 1: KeyError"))


def inconclusive():
    return usual(
        1,
        cell_on(OLD, "fits", outcome="error", status="error", reason="the disk is full"),
        cell_on(NEW, "fits", outcome="error", status="error", reason="not run"),
    )


def thirty_nights():
    """Return a run with a full history, where an expected bug appears and a clean cell gets a new numpy."""
    results = usual(1)
    for day in range(2, 32):
        flaky = [cell_on(OLD, "fits", outcome="flaky", status="fail")] if day == 20 else []
        results = compare_with_baseline(usual(day, *flaky), results)
    last_night = usual(
        32, cell_on(NEW, "fits", markupsafe="2.1.0", **BUG), cell_on(OLD, "fits", numpy="2.0.0")
    )
    return compare_with_baseline(last_night, results)


def skipping():
    """Return a run with more idle stacks and more reasons than any report lists."""
    idle = [
        cell_result("skipped", "skip", case=case, stack=f"idle{number}", reason=f"no {case}")
        for number in range(70)
        for case in "ab"
    ]
    scattered = [
        cell_result(
            "skipped",
            "skip",
            stack=f"s{number}",
            reason=f"needs lib{number % 9}, and the stack has lib {number}",
        )
        for number in range(20)
    ]
    ran = [cell_result(), *(cell_result(case="b", stack=f"s{number}") for number in range(20))]
    return nightly_results(
        1, *ran, *idle, *scattered, cell_result("skipped", "skip", runner="gpu", requested=False)
    )
