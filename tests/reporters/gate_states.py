"""Reports of gates and upgrades, with all that their pages have to show."""

from harness.formats.gate import GateReport
from harness.formats.upgrade import UpgradeReport

ERROR = "AttributeError: `lib.NaN` was removed. Use ``lib.nan`` instead."
AGAIN = "repro gate --from=requirements.txt --upgrade=lib==2 '--check=echo `date`  twice' --script=train.py"
SIDES = {
    "format": 1,
    "started": "2026-01-02T00:00:00Z",
    "from": {
        "side": "requirements.txt",
        "python": "3.11",
        "packages": {"lib": "1", "fine": "1", "slow": "1"},
    },
    "to": {"side": "lib==2", "python": "3.11", "packages": {"lib": "2", "fine": "3", "slow": "1"}},
}


def finding(kind, name, **fields):
    return {"kind": kind, "name": name, "before": "passed", "after": "failed"} | fields


def cause(reason, *findings, **fields):
    usual = {
        "reason": reason,
        "blame": [{"package": "lib", "before": "1", "after": "2"}],
        "proved": True,
        "used_at": ["train.py:5"],
        "code": {"train.py:5": "worst = lib.NaN  # not `inf`"},
        "findings": [entry["name"] for entry in findings],
        "kinds": [entry["kind"] for entry in findings],
        "next": ["Use `lib.nan` instead.", "To go on all the same: --accept train.py"],
    }
    return usual | fields


def gate_report(**fields):
    return GateReport.model_validate(SIDES | fields)


def blocked(reason=ERROR, cause_fields=None, report_fields=None, **finding_fields):
    """Return a gate that one script blocks."""
    script = finding("script", "train.py", reason=reason, **finding_fields)
    return gate_report(
        verdict="blocked",
        sentence="Blocked: the upgrade breaks 1 script.",
        introduced=[script],
        causes=[cause(reason, script, **cause_fields or {})],
        again=AGAIN,
        recheck=AGAIN.replace("gate", "gate --failed"),
        **report_fields or {},
    )


def allowed(**fields):
    return gate_report(verdict="allowed", sentence="Allowed: nothing breaks.", **fields)


def upgrade_report(**fields):
    return UpgradeReport.model_validate(SIDES | {"asked": ["lib", "fine", "slow"]} | fields)


def partial_upgrade(reason=ERROR):
    """Return an upgrade in which one package is held by a line, and another for lack of time."""
    blame = [{"package": "lib", "before": "2", "after": "3"}]
    held_by = cause(reason, blame=blame, case="lost", title="It is lost", source="https://example.org/1")
    return upgrade_report(
        verdict="partial",
        sentence="Upgraded 2 of 3 packages. The gate allows the result. The budget ended.",
        covered="Allowed: nothing breaks.",
        moves=[{"name": name, "before": "1", "after": "2"} for name in ("lib", "fine", "indirect")],
        held=[
            {
                "package": "lib",
                "version": "2",
                "next": "3",
                "newest": "5",
                "causes": [held_by],
                "untried": ["4", "5"],
            },
            {"package": "slow", "version": "1", "next": "2", "newest": "2"},
        ],
        stopped="The budget ended.",
        not_tried=["12 more combinations of lib and slow"],
        unexercised=["fine"],
        apply="repro upgrade --write --tests=tests",
        again="repro upgrade --tests=tests",
    )
