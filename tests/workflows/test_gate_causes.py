"""A blocked gate's causes: the package to blame, the team's line, and steps that work when taken."""

import re

import pytest

from tests.support.projects import PYTHON, run_pasted

pytestmark = pytest.mark.slow

GATE = ["gate", "--from", "requirements.txt", "--python", PYTHON]
CHECK = "python -c 'import top; assert top.total() == 3'"


def blamed(cause):
    """Return the moves that a cause is laid to, as a text such as `lib 1 → 2`."""
    return ", ".join("{package} {before} → {after}".format(**blame) for blame in cause["blame"])


def options_in(step):
    """Return the options with which a step ends, as they are typed."""
    return step.partition(": ")[2]


@pytest.fixture
def team(project, index):
    """Give a project in which seven packages move. Only `deep` changes what `top` gives, and silently."""
    others = [f"other{number}" for number in range(5)]
    for version, day in (("1", "2020-01-01"), ("2", "2021-01-01")):
        index.wheel("deep", version, day, code=f"PART = {version}")
        needs = [f"{name}>={version}" for name in others]
        index.wheel("top", version, day, [*needs, "deep"], code="import deep\ntotal = lambda: deep.PART + 2")
        for name in others:
            index.wheel(name, version, day)
    project.write("requirements.txt", "top==1\ndeep==1\n" + "".join(f"{name}==1\n" for name in others))
    project.write("new.txt", "top==2\n")
    project.write("app.py", "import top")
    return project


def test_a_package_that_no_error_names_is_proved_by_holding_it_back(team):
    run = team.repro(*GATE, "--to", "new.txt", "--check", CHECK)

    (cause,) = run.gate["causes"]
    assert (run.code, len(run.gate["moves"])) == (1, 7)
    assert (blamed(cause), cause["proved"]) == ("deep 1 → 2", True)
    staying, accepting, *_, gate_again = cause["next"]
    assert staying == "Stay on deep 1"
    assert run_pasted(team, f"{gate_again} {options_in(accepting)}").returncode == 0
    team.write("new.txt", "top==2\ndeep==1\n")
    assert run_pasted(team, gate_again).returncode == 0


def test_where_no_hold_mends_it_nothing_is_proved(team):
    run = team.repro(*GATE, "--to", "new.txt", "--to-env", "MODE=new", "--check", "python -V; test -z $MODE")

    (cause,) = run.gate["causes"]
    assert (run.code, cause["proved"]) == (1, False)
    assert "perhaps" in run.output
    assert not [step for step in cause["next"] if re.match("Stay|Hold", step)]


def test_a_package_that_is_new_is_not_blamed_for_the_one_that_brought_it(team, index):
    index.wheel("top", "3", requires=["deep", "fresh"], code="import fresh\ntotal = lambda: fresh.PART")
    index.wheel("fresh", "1", code="PART = 0")

    run = team.repro(*GATE, "--upgrade", "top==3", "--check", CHECK)

    (cause,) = run.gate["causes"]
    assert (blamed(cause), cause["proved"], cause["next"][0]) == ("top 1 → 3", True, "Stay on top 1")
    assert "To make the upgrade" not in run.output


def test_a_hold_that_does_not_resolve_gives_way_to_one_that_does(team, index):
    index.wheel("top", "3", requires=["deep>=2"], code="import deep\ntotal = lambda: deep.PART + 2")

    run = team.repro(*GATE, "--upgrade", "top==3", "--check", CHECK)

    holding, *_, gate_again = run.gate["causes"][0]["next"]
    assert holding == "Hold deep at 1, which leaves top at 2: --hold deep --upgrade top==2"
    assert run_pasted(team, f"{gate_again} {options_in(holding)}").returncode == 0


def test_a_library_that_stayed_behind_is_offered_in_the_release_that_mends_it(project, index):
    index.wheel("base", "1", code="quote = 1")
    index.wheel("base", "2")
    index.wheel("web", "1", requires=["base"], code="from base import quote")
    index.wheel("web", "2", requires=["base>=2"])
    project.write("requirements.txt", "web==1\nbase==1\n")
    project.write("app.py", "import os\nfrom web import NAME  # 100%\n")
    on_github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": project.root.parent}

    run = project.repro(*GATE, "--upgrade", "base==2", **on_github)

    (cause,) = run.gate["causes"]
    assert (blamed(cause), cause["proved"]) == ("base 1 → 2", True)
    assert cause["code"] == {"app.py:2": "from web import NAME  # 100%"}
    assert run.gate["sentence"] == "Blocked: the upgrade breaks 1 import."
    assert "None of your code was run." in run.output.splitlines()
    assert run.output.index("found: web") < run.output.index("Blocked:")
    assert "\n::error file=project/app.py,line=2,title=base 1 → 2::ImportError: cannot import" in run.output
    upgrading, *_, gate_again = cause["next"]
    assert options_in(upgrading) == "--upgrade web==2"

    mended = run_pasted(project, f"{gate_again} {options_in(upgrading)}")

    assert mended.returncode == 0
    assert "To make the upgrade" in mended.stdout


def test_a_release_in_between_is_asked_for_a_hint_on_request_unless_it_is_a_frameworks(project, index):
    warning = "import warnings\ndef old():\n    warnings.warn('`old` is deprecated. Use `fresh` instead.')"
    for name in ("small", "torch"):
        index.wheel(name, "1.0", code="def old(): pass")
        index.wheel(name, "1.1", code="def old(): pass")
        index.wheel(name, "1.2", code=f"{warning}\ndef fresh(): pass")
        index.wheel(name, "1.3", code="def fresh(): pass")
        index.wheel(name, "1.4", code="def fresh(): pass")
        index.wheel(name, "2.0", code="def fresh(): pass")
    project.write("requirements.txt", "small==1.0\ntorch==1.0\n")
    project.write("app.py", "import small, torch\nsmall.old()\ntorch.old()\n")

    gate = [*GATE, "--upgrade", "small==2.0", "--upgrade", "torch==2.0", "--no-run"]

    run = project.repro(*gate)

    assert run.gate["left_out"] == ["what the releases of small between the sides advise"]
    assert [request for request in index.requests if "small-1.2" in str(request)] == []

    run = project.repro(*gate, "--explain")

    assert run.gate["left_out"] == []
    assert [cause["next"][0] for cause in run.gate["causes"]] == [
        "Use `small.fresh` instead of `small.old`, as small 1.2 advises. "
        "The new side has it, but it was not run.",
        "Stay on torch 1.0",
    ]


@pytest.fixture
def shop(project):
    """Give a project on real packages, which Werkzeug 3 breaks in one way and NumPy 2 in two."""
    project.write("requirements.txt", "flask==2.1.2\nwerkzeug==2.1.2\nnumpy==1.26.4\n")
    project.write("conftest.py", "")
    project.write("app.py", "import os\nfrom flask import Flask\n\napp = Flask(__name__)\n")
    project.write("sums.py", "import numpy as np\n\ndef top():\n    return np.Inf\n")
    project.write("tests/test_app.py", "import app\ndef test_app(): assert app.app.name")
    project.write(
        "tests/test_sums.py",
        """
        import numpy as np, sums
        def test_top(): assert sums.top() > 0
        def test_text():
            assert [repr(np.float32(1)), "a"] == ["1.0", "a"]
        def test_sound(): pass
        """,
    )
    return project


def test_three_real_causes_fit_a_screen_and_lead_the_page(shop, browse):
    upgrade = ["--upgrade", "werkzeug==3.0.1", "numpy==2.0.2", "--tests", "tests"]

    run = shop.repro(*GATE, *upgrade, "--out", shop.root / "reports")

    causes = run.gate["causes"]
    assert [(blamed(cause), cause["proved"], cause["used_at"]) for cause in causes] == [
        ("werkzeug 2.1.2 → 3.0.1", True, ["app.py:2"]),
        ("numpy 1.26.4 → 2.0.2", True, ["sums.py:4"]),
        ("numpy 1.26.4 → 2.0.2", True, ["tests/test_sums.py:4"]),
    ]
    explained = [name for cause in causes for name in cause["findings"]]
    assert sorted(explained) == sorted(run.finding_names("introduced"))
    assert run.gate["sentence"] == "Blocked: the upgrade breaks 1 line of your code, 1 import and 3 tests."
    answer = run.output[run.output.rindex("Blocked:") :]
    assert len(answer.splitlines()) <= 32
    assert str(shop.variables["REPRO_CACHE_DIR"]) not in answer
    assert (run.out / "summary.md").read_text().count("werkzeug 2.1.2 → 3.0.1 breaks") == 1

    page = browse(run.out / "index.html")
    cards = page.locator("section:first-child > .cards > .card")
    assert cards.nth(0).inner_text().count("app.py:2") == 1
    assert re.search(r"\n *At index 0 diff", cards.nth(2).locator("pre").first.inner_text())
    for position, own_words, other_words in ((1, "np.Inf", "At index 0"), (2, "At index 0", "np.Inf")):
        failure = cards.nth(position).locator("details.log pre").last.text_content()
        assert own_words in failure
        assert other_words not in failure
    gate_again = page.locator("section", has_text="Then gate again")
    gate_again.get_by_role("button", name="Copy").click()
    command = page.evaluate("getSelection().toString()").strip()
    assert command.startswith("repro gate ")
    assert str(shop.root) not in page.inner_text("body")
    assert run_pasted(shop, f"{command} --accept '*'").returncode == 0


def test_the_log_has_one_line_for_each_step_and_no_path_inside_the_cache(shop, isolation):
    run = shop.repro(*GATE, "--upgrade", "werkzeug==3.0.1", "--tests", "tests")

    log, _ = re.sub(r"up to \d+ s", "up to N s", run.output).split("\n\nBlocked:")
    error = "ImportError: cannot import name 'url_quote' from 'werkzeug.urls' (werkzeug/urls.py)"
    assert log.splitlines() == [
        "resolving the old side, requirements.txt",
        "resolving the new side, werkzeug==3.0.1",
        "installing both sides, and reading your code",
        "comparing your imports",
        f"found: flask: {error}",
        "comparing your calls into libraries",
        "comparing your tests",
        f"found: tests/test_app.py: {error}",
        "checking the lines that a failure kept from running",
        "comparing the known bugs",
        "Blocked: the upgrade breaks 1 import and 1 test.",
        "  app.py:2  from flask import Flask",
        "The reports are written. Looking for blame and remedies for up to N s; Ctrl-C skips that.",
        "looking for the package to blame",
    ]
    reasons = [entry["reason"] for entry in (*run.gate["causes"], *run.gate["introduced"])]
    assert error in reasons
    for text in (run.output, *reasons):
        assert shop.variables["REPRO_CACHE_DIR"] not in text
        assert "site-packages" not in text


def test_an_allowed_and_an_inconclusive_page(team, browse):
    team.repro(*GATE, "--upgrade", "other0==2")
    allowed = browse(team.root / "reports/index.html")

    links = allowed.locator("nav a").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert {"./old-pins.txt", "./new-pins.txt", "./upgrade.patch"} <= set(links)
    assert all((team.root / "reports" / link).is_file() for link in links)
    assert allowed.locator("section", has_text="To make the upgrade").get_by_role("button").count() >= 1

    run = team.repro(*GATE, "--upgrade", "other0==9")
    page = browse(run.out / "index.html")

    assert (run.code, page.locator("h2").first.inner_text()) == (3, "Why there is no answer")
    assert "other0" in page.locator("section").first.inner_text()
    assert page.locator("nav a").all_inner_texts() == ["gate.json"]
