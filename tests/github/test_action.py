"""action.yml's own steps, on a pull request that moves a pin."""

from pathlib import Path

import pytest

from tests.support.actions import GitHub
from tests.support.projects import ROOT, commit

pytestmark = pytest.mark.workflows


def test_a_pull_request_is_blocked_and_its_next_push_reuses_the_old_side(project, tmp_path):
    team = tmp_path / "team"
    team.mkdir()
    requirements = team / "requirements $(touch owned).txt"
    requirements.write_text("jinja2==2.11.3\nmarkupsafe==2.0.1\n")
    (team / "page.py").write_text("import jinja2\n")
    commit(team, "2022-01-01")
    github = GitHub(tmp_path / "github", team, project.variables)
    github.variables["UV_PYTHON_DOWNLOADS"] = "never"
    inputs = {
        "file": requirements.name,
        "base": "HEAD",
        "arguments": '--check\npython -c "import markupsafe"\n',
    }
    try:
        requirements.write_text("jinja2==2.11.3\nmarkupsafe==2.1.0\n")
        blocked = github.run_action(ROOT / "action.yml", inputs)
        requirements.write_text("jinja2==3.0.0\nmarkupsafe==2.1.0\n")
        allowed = github.run_action(ROOT / "action.yml", inputs)
        misspelt = github.run_action(ROOT / "action.yml", inputs | {"arguments": "--no-such-option"})
    finally:
        github.close()

    assert (blocked.failed, blocked.outputs["verdict"]) == (True, "blocked")
    assert "jinja_soft_unicode" in blocked.summary
    assert "::error file=page.py,line=1,title=markupsafe 2.0.1 → 2.1.0::ImportError" in blocked.output
    assert (allowed.failed, allowed.outputs["verdict"]) == (False, "allowed")
    assert "1 known bug, 1 import and 1 check" in allowed.summary
    assert "jinja_soft_unicode on from: clean (reused)" in allowed.output
    assert (misspelt.failed, misspelt.outputs["verdict"], misspelt.summary) == (True, "inconclusive", "")
    assert not list(tmp_path.rglob("owned"))


def test_a_warm_up_on_the_default_branch_serves_a_pull_request_even_without_sudo(project, tmp_path):
    team = tmp_path / "team"
    team.mkdir()
    (team / "requirements.txt").write_text("jinja2==2.11.3\nmarkupsafe==2.0.1\n")
    commit(team, "2022-01-01")
    github = GitHub(tmp_path / "github", team, project.variables)
    github.variables["UV_PYTHON_DOWNLOADS"] = "never"
    try:
        warmed = github.run_action(ROOT / "action.yml", {"warm-up": "true", "base": ""})
        (team / "requirements.txt").write_text("jinja2==3.0.0\nmarkupsafe==2.0.1\n")
        github.has_sudo = False
        gated = github.run_action(ROOT / "action.yml", {"base": "HEAD"})
    finally:
        github.close()

    assert (warmed.failed, warmed.summary, gated.failed) == (False, "", False)
    assert "jinja_soft_unicode on from: clean (reused)" in gated.output


def test_a_weekly_upgrade_leaves_the_changed_file_and_its_summary(project, tmp_path):
    team = tmp_path / "team"
    team.mkdir()
    (team / "requirements.txt").write_text("jinja2==2.11.2\nmarkupsafe==2.0.1\n")
    (team / "page.py").write_text("from jinja2 import escape\n")
    commit(team, "2022-01-01")
    github = GitHub(tmp_path / "github", team, project.variables)
    github.variables["UV_PYTHON_DOWNLOADS"] = "never"
    inputs = {"upgrade": "true", "base": "", "arguments": "--to-date=2022-04-01"}
    try:
        first = github.run_action(ROOT / "action.yml", inputs)
        written = (first.workspace / "requirements.txt").read_text()
        (team / "requirements.txt").write_text(written)
        second = github.run_action(ROOT / "action.yml", inputs)
    finally:
        github.close()

    assert (first.failed, first.outputs["verdict"]) == (False, "partial")
    assert written == "jinja2==3.0.3\nmarkupsafe==2.1.1\n"
    assert "Upgraded 2 of 2 packages" in first.summary
    assert Path(first.outputs["summary"]).name == "upgrade.md"
    assert (second.failed, second.outputs["verdict"]) == (False, "none")
