"""Runs every command that the page of a real gate, upgrade or run offers, from where its reader would."""

import json
import shutil

import pytest

from tests.support.projects import PYTHON, run_pasted, snapshot

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
# Its failure is longer than any excerpt, and all of that is the library's.
DEEP_FAILURE = "\n".join(f"def total{depth or ''}():\n    return total{depth + 1}()" for depth in range(80))


def copy_all(page, within="main"):
    """Press each Copy button, and return what it copied."""
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.eval_on_selector_all(f"{within} details", "all => all.forEach(details => details.open = true)")
    commands = []
    for button in page.locator(f"{within} .command + button").all():
        button.click()
        button.get_by_text("Copied").wait_for()
        commands.append(page.evaluate("navigator.clipboard.readText()"))
    return commands


def without_reruns(folder):
    return {name: state for name, state in snapshot(folder).items() if "rerun" not in str(name)}


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1", code="total = lambda: 1")
    index.wheel("lib", "2", "2021-01-01", code="total = lambda: 1")
    index.wheel("lib", "3", "2022-01-01", code=DEEP_FAILURE)
    project.write("requirements.txt", "lib==1\n")
    project.write("sums.py", "import lib\n\ndef total():\n    return lib.total()\n")
    return project


def test_a_gates_links_and_commands_work_after_its_folder_is_moved(team, index, browse, tmp_path):
    team.write("main.py", "import lib\nprint(lib.total())\n")
    run = team.repro(
        "gate",
        "--from",
        "requirements.txt",
        "--python",
        PYTHON,
        "--upgrade",
        "lib==3",
        "--check",
        "python main.py",
    )
    folder = shutil.move(run.out, tmp_path / "Bob's downloads")
    before = without_reruns(folder)
    page = browse(folder / "index.html")

    accepting, bisecting, again, failed = copy_all(page)

    assert "print(lib.total())" in page.inner_text("details.log pre")
    logs = dict(
        page.eval_on_selector_all(
            ".logs a", "links => links.map(link => [link.text, link.getAttribute('href')])"
        )
    )
    old_log, new_log = (logs[f"The {side} side's log"].replace("%40", "@") for side in ("old", "new"))
    assert "NameError" in (folder / new_log).read_text()
    assert "1" in (folder / old_log).read_text().splitlines()
    assert run_pasted(team, failed).returncode == 1
    assert json.loads((folder / "rerun/gate.json").read_text())["partial"]
    assert [run_pasted(team, command).returncode for command in (accepting, bisecting, again)] == [0, 0, 1]
    assert without_reruns(folder) == before
    assert not run.out.exists()


def test_an_upgrade_is_applied_from_its_page_without_another_search(team, browse):
    run = team.repro("upgrade", "--python", PYTHON, "--check", "python -c 'import sums; sums.total()'")
    before = without_reruns(run.out)
    page = browse(run.out / "index.html")

    accepting, writing, patching = copy_all(page)

    assert page.inner_text("#moved tbody").split() == ["lib", "1", "2", "3", "held"]
    assert "lib 3 fails" in page.inner_text("#held")
    for command in (writing, patching):
        team.write("requirements.txt", "lib==1\n")
        assert run_pasted(team, command).returncode == 0
        assert (team.root / "requirements.txt").read_text() == "lib==2\n"
    assert json.loads((run.out / "rerun/upgrade.json").read_text())["evaluations"] == 0
    assert "Upgraded 1 of 1 package" in run_pasted(team, accepting).stdout
    assert without_reruns(run.out) == before


def test_a_changed_cell_is_rerun_and_bisected_from_a_downloaded_report(team, browse, tmp_path):
    team.case(
        "lost",
        "import lib\nassert lib.VERSION != '3', 'the bug'",
        dependencies=["lib==3"],
        applies='{ lib = "*" }',
    )
    for night, version in (("last night", "1"), ("tonight", "3")):
        team.matrix(f"stacks:\n  newest:\n    python: '{PYTHON}'\n    packages: {{lib: '{version}'}}")
        team.repro("plan", "--stack", "newest", "--out", tmp_path / "plan")
        options = ["--matrix", team.root / "matrix.yaml", "--plan", "plan/plan.json", "--out", night]
        team.repro("run", *options, cwd=tmp_path)
    folder = tmp_path / "downloaded"
    team.repro(
        "report",
        tmp_path / "tonight",
        "--baseline",
        tmp_path / "last night",
        "--plan",
        tmp_path / "plan/plan.json",
        "--out",
        folder,
    )
    before = without_reruns(folder)
    page = browse(folder / "index.html")

    (bisecting,) = copy_all(page)
    page.click("#changed a")
    rerunning, bisecting_too = copy_all(page, "dialog")

    assert bisecting == bisecting_too
    assert "--plan" in rerunning
    assert "BUG" in run_pasted(team, rerunning, tmp_path).stdout
    assert run_pasted(team, bisecting, tmp_path).returncode == 0
    assert without_reruns(folder) == before
