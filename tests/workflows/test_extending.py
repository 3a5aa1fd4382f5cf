"""The probe on the architecture page, added to a copy of the harness as that page says."""

import re
import shutil

import pytest

from tests.support.projects import PYTHON, ROOT

FAILS_BESIDE_NEW_HELPER = """
import importlib.metadata
if importlib.metadata.version("helper") == "2":
    raise SystemExit("undefined name")
"""
OPTIONS = ["--python", PYTHON, "--matrix", "matrix.yaml", "--lint"]


@pytest.fixture
def extended_harness(tmp_path):
    """Return the folder of a harness with one more module, and that module's probe in the registry."""
    copy = shutil.copytree(ROOT / "harness", tmp_path / "copy/harness")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)[1]
    (copy / "probes/lint.py").write_text(example)
    registry = copy / "probes/registry.py"
    with_the_probe = registry.read_text().replace("    Checks,\n", "    Checks,\n    Lint,\n")
    registry.write_text(f"from harness.probes.lint import Lint\n{with_the_probe}")
    return str(copy.parent)


@pytest.fixture
def team(project, index):
    """Return a project with two packages to upgrade, of which only a trial can tell the harmful one."""
    index.wheel(
        "pyflakes", "1", code=FAILS_BESIDE_NEW_HELPER.replace("if ", "if __name__ == '__main__' and ")
    )
    for name in ("bystander", "helper"):
        index.wheel(name, "1")
        index.wheel(name, "2")
    project.write("requirements.txt", "bystander==1\nhelper==1\npyflakes==1")
    return project


def test_a_new_probe_gets_its_causes_its_blame_and_every_report(team, extended_harness):
    upgrades = ["--upgrade", "bystander==2", "--upgrade", "helper==2"]

    run = team.repro("gate", *upgrades, *OPTIONS, PYTHONPATH=extended_harness)

    assert (run.code, run.gate["sentence"]) == (1, "Blocked: the upgrade breaks 1 linter.")
    (cause,) = run.gate["causes"]
    assert cause["blame"] == [{"package": "helper", "before": "1", "after": "2"}]
    assert cause["proved"]
    assert "To go on all the same: --accept pyflakes" in cause["next"]
    assert "comparing what the linter says\n" in run.output
    for report in ("summary.md", "junit.xml", "index.html"):
        assert "undefined name" in (run.out / report).read_text()


@pytest.mark.slow
def test_a_new_probe_holds_a_package_back_in_an_upgrade(team, extended_harness):
    run = team.repro("upgrade", *OPTIONS, PYTHONPATH=extended_harness)

    assert [held["package"] for held in run.upgrade["held"]] == ["helper"]
    assert run.upgrade["to"]["packages"]["bystander"] == "2"
