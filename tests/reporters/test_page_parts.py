"""What the pages compute before a browser sees them: commands, plots, and the reports that a side sees."""

from pathlib import Path

import pytest

from harness.formats.gate import Curve, GateReport
from harness.formats.stored import read_stored
from harness.probes.registry import KINDS
from harness.reporters.curve_plot import plot_of
from harness.reporters.files import write_gate_reports
from harness.reporters.gate_folder import hidden_from_the_team
from harness.reporters.page_commands import split_off_the_command
from harness.reporters.report_folder import ReportFolder
from tests.reporters.gate_states import blocked

HERE = Path("/team")
FOLDER = ReportFolder.seen_from(HERE, HERE / "reports")


@pytest.mark.parametrize(
    ("out", "command", "offered"),
    [
        ("reports", "repro gate --tests=t", "repro gate --tests=t --out reports/rerun"),
        ("a b", "repro gate --out 'a b' -- --out x", "repro gate --out 'a b/rerun' -- --out x"),
        ("reports", "repro gate --failed", "repro gate --failed --last-report reports/ --out reports/rerun"),
        ("reports", "repro gate -- --failed", "repro gate --out reports/rerun -- --failed"),
        ("out/rerun", "repro gate --out out/rerun", "repro gate --out out/rerun-2"),
        (
            "out/rerun-9",
            "repro upgrade --write",
            "repro upgrade --write --last-report out/rerun-9/ --out out/rerun-10",
        ),
        ("reports", "uv lock && uv sync", "uv lock && uv sync"),
    ],
)
def test_a_command_writes_beside_the_report(out, command, offered):
    assert ReportFolder.seen_from(HERE, HERE / out).sparing_the_report(command) == offered


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("Go on: --accept 'a: b'", "repro gate --accept 'a: b' --out reports/rerun -- -x"),
        ("Hold a and b: --hold a --hold b", "repro gate --hold a --hold b --out reports/rerun -- -x"),
        ("Shrink it: repro new a --reduce", "repro new a --reduce"),
        ("Install it: (cd api && pip install -r a.txt)", "(cd api && pip install -r a.txt)"),
        # This gate has its --upgrade from the saved settings, which a typed one would replace.
        ("Upgrade b too: --upgrade b==2", None),
        ("Note: --hold keeps a package back", None),
        ("Note: --accept isn't needed", None),
    ],
)
def test_a_step_becomes_a_whole_command_only_where_that_means_the_same(line, command):
    words, found = split_off_the_command(line, "repro gate -- -x", FOLDER)

    assert found == command
    assert words == (f"{line.partition(':')[0]}:" if command else line)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([], []),
        ([1.0], [2.0]),
        ([0.0, 0.0], [0.0, None]),
        ([None], [None]),
        ([1.0, 1.0000001], [1.0, 1.0000002]),
        ([0.5, 0.1], [5.0, 1e38, float("inf")]),
        ([-1e308, 5e-324], [1e308, float("nan")]),
        ([1 / step for step in range(1, 500)], [-3.0]),
    ],
)
def test_any_curve_lies_inside_its_axes_whose_labels_differ(old, new):
    plot = plot_of(Curve(place="a.py:1", label="loss", old=old, new=new))

    for side, numbers in ((plot.old, old), (plot.new, new)):
        points = [point for line in side.lines for point in line]
        assert len(points) + len(side.gaps) == len(numbers)
        assert all(plot.left <= x <= plot.right and plot.top <= y <= plot.bottom for x, y in points)
    labels = [tick.label for tick in plot.y_ticks]
    assert len(set(labels)) == len(labels) >= 2
    assert plot.x_ticks


def test_no_side_sees_the_reports_of_a_rerun_or_those_that_it_was_copied_from(tmp_path):
    out = tmp_path / "out"
    for folder in (out, out / "rerun", out / "rerun-2"):
        folder.mkdir()
        write_gate_reports(folder, blocked(), KINDS, tmp_path)

    for folder in (out, out / "rerun"):
        assert hidden_from_the_team(folder, [tmp_path], tmp_path) == [out]
    (out / "notes.txt").write_text("The team's own.")
    hidden = hidden_from_the_team(out / "rerun", [tmp_path], tmp_path)
    assert {out / "gate.json", out / "rerun", out / "rerun-2"} <= set(hidden)
    assert {out, out / "notes.txt"}.isdisjoint(hidden)


def test_a_gate_of_the_first_release_still_gets_a_page(tmp_path):
    stored = Path(__file__).parents[1] / "stored/gate-first-release/gate.json"
    report = read_stored(stored, GateReport, "")

    write_gate_reports(tmp_path, report, KINDS, tmp_path)

    assert report.sentence in (tmp_path / "index.html").read_text()
