"""action.yml's own steps, on a pull request that moves a pin."""

import json
from pathlib import Path

import pytest

from tests.support.actions import TOKEN, GitHub, event_variables
from tests.support.local_index import LocalIndex
from tests.support.projects import PYTHON, ROOT, commit
from tests.support.repositories import RemoteRepository, git

pytestmark = pytest.mark.workflows
ACTION = ROOT / "action.yml"


def test_a_pull_request_is_blocked_and_its_next_push_reuses_the_old_side(project, tmp_path):
    team = tmp_path / "team"
    team.mkdir()
    requirements = team / "requirements, $(touch owned).txt"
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
        blocked = github.run_action(ACTION, inputs)
        requirements.write_text("jinja2==3.0.0\nmarkupsafe==2.1.0\n")
        allowed = github.run_action(ACTION, inputs)
        misspelt = github.run_action(ACTION, inputs | {"arguments": "--no-such-option"})
    finally:
        github.close()

    assert (blocked.failed, blocked.outputs["verdict"]) == (True, "blocked")
    assert "jinja_soft_unicode" in blocked.summary
    assert "::error file=page.py,line=1,title=markupsafe 2.0.1 → 2.1.0::ImportError" in blocked.output
    assert (allowed.failed, allowed.outputs["verdict"]) == (False, "allowed")
    assert "1 known bug, 1 import and 1 check" in allowed.summary
    assert "jinja_soft_unicode on from: clean (reused)" in allowed.output
    assert (misspelt.failed, misspelt.outputs["verdict"], misspelt.summary) == (True, "inconclusive", "")
    assert not Path(misspelt.outputs["report"], "gate.json").exists()
    assert not list(tmp_path.rglob("owned"))


def test_a_warm_up_on_the_default_branch_serves_a_pull_request_even_without_sudo(project, tmp_path):
    team = tmp_path / "team"
    team.mkdir()
    (team / "requirements.txt").write_text("jinja2==2.11.3\nmarkupsafe==2.0.1\n")
    commit(team, "2022-01-01")
    github = GitHub(tmp_path / "github", team, project.variables)
    github.variables["UV_PYTHON_DOWNLOADS"] = "never"
    try:
        warmed = github.run_action(ACTION, {"warm-up": "true", "base": ""})
        (team / "requirements.txt").write_text("jinja2==3.0.0\nmarkupsafe==2.0.1\n")
        github.has_sudo = False
        gated = github.run_action(ACTION, {"base": "HEAD"})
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
        first = github.run_action(ACTION, inputs)
        written = (first.workspace / "requirements.txt").read_text()
        (team / "requirements.txt").write_text(written)
        second = github.run_action(ACTION, inputs)
    finally:
        github.close()

    assert (first.failed, first.outputs["verdict"]) == (False, "partial")
    assert written == "jinja2==3.0.3\nmarkupsafe==2.1.1\n"
    assert "Upgraded 2 of 2 packages" in first.summary
    assert Path(first.outputs["summary"]).name == "upgrade.md"
    assert (second.failed, second.outputs["verdict"]) == (False, "none")


@pytest.fixture
def github(project, tmp_path):
    """Yield a GitHub whose repository pins `lib` and `other`.

    They come from a folder of wheels, since installing the harness needs the real index.
    """
    index = LocalIndex()
    index.close()
    for name in ("lib", "other"):
        index.wheel(name, "1", code="kept = 1")
        index.wheel(name, "2")
    server = RemoteRepository(tmp_path / "server")
    (server.folder / "wheels").mkdir()
    for name, content in index.files.items():
        (server.folder / "wheels" / name).write_bytes(content)
    server.commit(
        {
            "requirements.txt": "--no-index\n--find-links wheels\nlib==1\n\n\n\nother==1\n",
            "app.py": "import other\nfrom lib import kept\n",
            ".python-version": PYTHON,
        }
    )
    simulated = GitHub(tmp_path / "github", server.folder, project.variables)
    simulated.variables["UV_PYTHON_DOWNLOADS"] = "never"
    simulated.server = server
    yield simulated
    simulated.close()


def test_a_shallow_checkout_of_another_user_is_gated_against_the_merges_first_parent(github, tmp_path):
    server = github.server
    requirements = (server.folder / "requirements.txt").read_text()
    start = server.head()
    head = server.commit(
        {"requirements.txt": requirements.replace("other==1", "other==2")}, new_branch="bump"
    )
    server.git("switch", "main")
    server.commit({"requirements.txt": requirements.replace("lib==1", "lib==2")})
    merge = server.merge_for_a_pull_request("bump")
    github.checkout = server.checkout(tmp_path / "checkout", merge)
    payload = {"pull_request": {"head": {"sha": head}, "base": {"sha": start, "ref": "main"}}}
    # This makes git take the checkout for another user's.
    github.variables["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    # These are meant for the team's project.
    github.variables["UV_SYSTEM_PYTHON"] = "1"
    github.variables["UV_REQUIRE_HASHES"] = "1"
    github.variables["GIT_CONFIG_GLOBAL"] = str(tmp_path / "gitconfig")
    event = event_variables(tmp_path, "pull_request", payload, merge, "refs/pull/1/merge")

    with server.served_privately(TOKEN) as address:
        git(github.checkout, "remote", "set-url", "origin", f"{address}/server")
        gated = github.run_action(ACTION, {}, event | {"GITHUB_SERVER_URL": address})
    refused = github.run_action(ACTION, {}, event | {"GITHUB_EVENT_NAME": "pull_request_target"})

    assert (gated.failed, gated.outputs["verdict"]) == (False, "allowed")
    report = json.loads(Path(gated.outputs["report"], "gate.json").read_text())
    assert report["moves"] == [{"name": "other", "before": "1", "after": "2"}]
    assert not (tmp_path / "gitconfig").exists()
    assert (refused.failed, refused.outputs["verdict"]) == (True, "inconclusive")
    assert "::error::The action does not run on pull_request_target" in refused.output


def test_a_search_is_taken_up_in_a_new_checkout_though_a_warm_up_came_between(github):
    first = github.run_action(ACTION, {"upgrade": "true"})
    github.run_action(ACTION, {"warm-up": "true"})
    for path in github.checkout.rglob("*"):
        path.touch()
    second = github.run_action(ACTION, {"upgrade": "true", "arguments": "--budget=30"})

    searches = [
        json.loads(Path(job.outputs["report"], "upgrade.json").read_text()) for job in (first, second)
    ]
    assert [search["verdict"] for search in searches] == ["partial", "partial"]
    assert searches[0]["evaluations"] > 0
    assert searches[1]["evaluations"] == 0
