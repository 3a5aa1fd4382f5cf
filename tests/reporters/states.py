"""Runs in each state that a report has to tell apart."""

from harness.formats.changes import compared
from harness.formats.results import CaseSummary
from tests.support.values import cell, night

CASES = {
    "imports": CaseSummary(title="Templates cannot be imported", workarounds={"pin": "Pin it."}),
    "fits": CaseSummary(title="The loss is wrong"),
}
OLD, NEW = "jinja-jinja22.11.3", "jinja-jinja23.0.0"
BUG = {"outcome": "reproduced", "reason": "ImportError: no soft_unicode"}


def on(stack, case="imports", markupsafe="2.0.1", numpy="1.26.4", **fields):
    version = stack.removeprefix("jinja-jinja2")
    pins = {"jinja2": version, "markupsafe": markupsafe, "numpy": numpy, "h5py": "3.0.0"}
    ran = fields.get("outcome") not in ("error", "skipped")
    named = {"stack": stack, "group": "jinja", "stack_versions": (f"jinja2 {version}",)}
    return cell(case=case, packages=pins if ran else {}, **named | fields)


def skip(stack, reason, **fields):
    return on(stack, outcome="skipped", status="skip", reason=reason, **fields)


def usual(day, *others, **fields):
    """`others` replace the cells that have their keys."""
    cells = [
        on(OLD, markupsafe="2.1.0", **BUG),
        on(NEW, markupsafe="2.1.0", reason="exited 0"),
        on(OLD, variant="pin", reason="exited 0 where the bug reproduced"),
        skip(NEW, "the bug is not expected here", variant="pin"),
        on(OLD, "fits", reason="exited 0"),
        on(NEW, "fits", reason="exited 0"),
        skip(OLD, "needs 1 GPU, and the machine has none", runner="gpu"),
    ]
    return night(day, *{one.key: one for one in (*cells, *others)}.values(), cases=CASES, **fields)


def failing():
    return usual(1, on(OLD, "fits", outcome="broken", status="fail", reason="exit 1: KeyError"))


def inconclusive():
    return usual(
        1,
        on(OLD, "fits", outcome="error", status="error", reason="the disk is full"),
        on(NEW, "fits", outcome="error", status="error", reason="not run"),
    )


def thirty_nights():
    """In the last one, a bug appears where it is expected, and numpy moves under a clean cell."""
    results = usual(1)
    for day in range(2, 32):
        flaky = [on(OLD, "fits", outcome="flaky", status="fail")] if day == 20 else []
        results = compared(usual(day, *flaky), results)
    return compared(
        usual(32, on(NEW, "fits", markupsafe="2.1.0", **BUG), on(OLD, "fits", numpy="2.0.0")), results
    )


def skipping():
    """More idle stacks and more reasons than any report lists."""
    idle = [
        cell("skipped", "skip", case=case, stack=f"idle{n}", reason=f"no {case}")
        for n in range(70)
        for case in "ab"
    ]
    scattered = [
        cell("skipped", "skip", stack=f"s{n}", reason=f"needs lib{n % 9}, and the stack has lib {n}")
        for n in range(20)
    ]
    ran = [cell(), *(cell(case="b", stack=f"s{n}") for n in range(20))]
    return night(1, *ran, *idle, *scattered, cell("skipped", "skip", runner="gpu", requested=False))
