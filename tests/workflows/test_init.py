"""`repro init`, and the project that it leaves."""

import json
import re
from importlib.metadata import PathDistribution

import jsonschema
import pytest
import yaml

from harness.project import matrix
from harness.workflows.authoring import scaffold
from tests.support.projects import ROOT, FinishedCommand, file_texts

SCHEMA = json.loads(scaffold.read_template(scaffold.SCHEMA))


@pytest.fixture
def team(tmp_path):
    (tmp_path / "team").mkdir()
    return tmp_path / "team"


def test_the_example_passes_on_both_sides_of_its_bug(project, team):
    assert project.repro("init", cwd=team).code == 0

    run = project.repro("run", cwd=team)

    cells = FinishedCommand(0, "", team / "reports").cells
    assert run.code == 0
    assert {cell["stack"]: cell["outcome"] for cell in cells if cell["variant"] == "bug"} == {
        "reported": "reproduced",
        "example-packaging21.3": "clean",
        "example-packaging22.0": "reproduced",
    }


def test_it_overwrites_nothing(project, team, tmp_path):
    project.write(team / "matrix.yaml", "mine")
    project.write(team / ".github/workflows/nightly.yml", "mine too")
    project.write(team / "reports/q3.md", "and mine")
    (team / "matrix.schema.json").symlink_to(tmp_path / "nowhere")

    first = project.repro("init", team)
    written = file_texts(team)
    second = project.repro("init", "--harness", "other", cwd=team)

    assert (first.code, second.code) == (0, 0)
    assert (written["matrix.yaml"], written[".github/workflows/nightly.yml"]) == ("mine", "mine too")
    assert not (tmp_path / "nowhere").exists()
    assert "reports/.gitignore" not in written
    assert file_texts(team) == written
    assert "wrote" not in second.output


@pytest.mark.slow
def test_the_gate_keeps_the_catalog_and_a_run_takes_the_cases_that_it_names(project, team):
    project.repro("init", cwd=team)
    project.write(team / "requirements.txt", "jinja2==2.11.3\nmarkupsafe==2.0.1\n")
    upgrade = ["--from", "requirements.txt", "--upgrade", "markupsafe==2.1.0", "--python", "3.9"]

    gate = project.repro("gate", *upgrade, cwd=team)

    assert (gate.code, FinishedCommand(0, "", team / "reports").finding_names("introduced")) == (
        1,
        ["jinja_soft_unicode"],
    )
    assert "jinja_soft_unicode" not in project.repro("list", cwd=team).output
    named = project.repro("run", "jinja_soft_unicode", "--stack", "reported", cwd=team)
    assert named.code == 0
    assert "No lock matches" not in named.output


def test_a_case_of_the_catalog_that_a_stack_or_the_last_run_named_is_not_dropped(project):
    project.case("mine")
    project.matrix("catalog: gate\nstacks: {prod: {python: 3.9, packages: {jinja2: 0.0.404}}}")
    assert project.repro("run", "mine", "jinja_soft_unicode", "--stack", "prod").code == 3

    assert project.repro("run", "--failed").outcomes() == {"mine": "error", "jinja_soft_unicode": "error"}
    project.matrix("catalog: gate\nstacks: {prod: {python: 3.9, cases: jinja*}}")
    assert "jinja_soft_unicode" in project.repro("list", "--stack", "prod").output


@pytest.mark.parametrize(
    ("options", "setting"),
    [([], "${{ vars.REPRO_HARNESS }}"), (["--harness", './a "b": #\\1'], './a "b": #\\1')],
)
def test_the_workflow_is_the_nightly_but_for_what_it_installs(project, team, options, setting):
    init = project.repro("init", *options, cwd=team)

    nightly = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())
    assert yaml.safe_load((team / scaffold.WORKFLOW).read_text()) == nightly | {"env": {"HARNESS": setting}}
    asks_for_the_variable = "variable REPRO_HARNESS " in " ".join(init.output.split())
    assert asks_for_the_variable == (not options)
    assert "REPRO_HARNESS_SECRET" in init.output


@pytest.mark.parametrize("harness", ["${{ secrets.X }}", "a\nb: c", "git+https://me:hunter2@example.org/r"])
def test_a_harness_that_is_unsafe_to_commit_is_refused(project, team, harness):
    assert project.repro("init", "--harness", harness, cwd=team).code == 2
    assert file_texts(team) == {}


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://token@example.org/r.git", "git+https://example.org/r.git@abc"),
        ("ssh://git@example.org/r.git", "git+ssh://git@example.org/r.git@abc"),
        ("file:///home/me/r", None),
    ],
)
def test_the_workflow_installs_the_commit_that_was_installed(tmp_path, monkeypatch, url, address):
    record = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (tmp_path / "direct_url.json").write_text(json.dumps(record))
    monkeypatch.setattr(scaffold, "distribution", lambda _: PathDistribution(tmp_path))

    assert scaffold.harness_address() == address


def test_the_schema_has_the_keys_that_the_reader_has():
    parts = SCHEMA["definitions"]
    pairs = [(SCHEMA, matrix._Matrix), (parts["group"], matrix._Group)]
    pairs += [(parts["runner"], matrix._Runner), (parts["range"], matrix._Range)]

    for schema, model in pairs:
        assert set(schema["properties"]) == set(model.model_fields)


def test_the_schema_takes_our_matrices_and_refuses_mistakes():
    # An editor reads YAML 1.2, in which a date is text.
    def read(text):
        return json.loads(json.dumps(yaml.safe_load(text), default=str))

    validator = jsonschema.Draft7Validator(SCHEMA)
    documented = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/matrix.md").read_text(), re.DOTALL)[1]
    for text in (scaffold.read_template("matrix.yaml"), (ROOT / "matrix.yaml").read_text(), documented):
        validator.validate(read(text))
    for text in ("stack: {}", "stacks: {a: {}}", "stacks: {a: {python: 3.9, packages: {b: {range: '>1'}}}}"):
        assert not validator.is_valid(read(text))
