"""Tests of `repro render`. What its files build is tested in backends/test_docker.py."""

import pytest

from tests.support.projects import PYTHON, file_texts

MATRIX = f"stacks: {{s: {{python: {PYTHON}, as_of: 2024-01-01, packages: {{big: 1.0, lib: 1.0}}}}}}"
WORKAROUNDS = """
[tool.repro.workarounds.small]
summary = "Another lib."
dependencies = ["lib==2.0"]
[tool.repro.workarounds.large]
summary = "Another big."
dependencies = ["big==2.0"]
"""


@pytest.fixture
def images(project, index):
    """Render a project with one stack and two cases, and give its images/ folder."""
    for name in ("big", "lib", "addon"):
        index.wheel(name, "1.0")
        index.wheel(name, "2.0")
    project.write("packages.toml", 'large = ["big"]')
    project.matrix(MATRIX)
    project.case("plain")
    project.case("more", dependencies=["addon"], tables=WORKAROUNDS)
    assert project.repro("render").code == 0
    return project.root / "images"


def test_a_stacks_images_differ_only_in_their_lock_unless_something_large_is_replaced(images):
    files = file_texts(images)

    with_dockerfile = {name.split("/")[0] for name in files if name.endswith("Dockerfile")}
    with_lock = {name.split("/")[0] for name in files if name.endswith("requirements.txt")}
    assert with_dockerfile == with_lock
    for name in ("Dockerfile", "stack.txt"):
        assert files[f"s/{name}"] == files[f"s-addon/{name}"] == files[f"s-addon-small/{name}"]
    assert "big==1.0" in files["s/Dockerfile"]
    assert "big==1.0" not in files["s-addon-large/Dockerfile"] + files["s-addon-large/stack.txt"]
    assert "://" not in "".join(files.values())


def test_editing_a_script_changes_no_file(project, images, index):
    project.case("plain", "print('edited')", title='"Another title"')
    index.requests.clear()

    assert project.repro("render", "--check").code == 0
    assert index.requests == []


@pytest.mark.parametrize("damage", ["edit", "delete", "orphan"])
@pytest.mark.slow
def test_check_finds_what_render_then_mends(project, images, damage):
    clean = file_texts(images)
    dockerfile = images / "s/Dockerfile"
    if damage == "edit":
        dockerfile.write_text(dockerfile.read_text() + "RUN true\n")
    elif damage == "delete":
        dockerfile.unlink()
    else:
        project.write("images/gone/Dockerfile", dockerfile.read_text())
    users_files = {"mine/Dockerfile": "FROM scratch\n"}
    project.write("images/mine/Dockerfile", users_files["mine/Dockerfile"])
    damaged = file_texts(images)

    assert project.repro("render", "--check").code == 1
    assert file_texts(images) == damaged
    assert project.repro("render").code == 0
    assert file_texts(images) == clean | users_files
    assert not (images / "gone").exists()


def test_a_chosen_base_stays_and_the_variable_changes_no_file(project, images):
    assert "\nARG BASE=debian:bookworm-slim\n" in file_texts(images)["s/Dockerfile"]
    assert project.repro("render", "--check", REPRO_BASE_IMAGE="other:1").code == 0
    assert project.repro("render", "--check", "--base", "ubuntu:22.04").code == 1

    project.repro("render", "--base", "ubuntu:22.04")

    assert "\nARG BASE=ubuntu:22.04\n" in file_texts(images)["s/Dockerfile"]
    assert project.repro("render", "--check").code == 0


def test_free_text_of_a_header_or_matrix_is_in_no_dockerfile(project, images):
    before = file_texts(images)
    hostile = r'"x\nRUN touch /owned"'
    tables = WORKAROUNDS + f"env = {{ A = {hostile} }}\nargs = [{hostile}]"
    project.case(
        "more", dependencies=["addon"], tables=tables, title=hostile, source=hostile, simulated=hostile
    )
    project.matrix(MATRIX + f"\nrunners: {{cpu: {{labels: [{hostile}]}}}}")

    assert project.repro("render").code == 0
    assert file_texts(images) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("matrix.yaml", MATRIX.replace("lib: 1.0", 'lib: "1.0; touch /owned"')),
        ("matrix.yaml", MATRIX.replace("lib:", '"lib\\nRUN touch /owned":')),
        ("matrix.yaml", MATRIX.replace("{s:", '{"s$(touch /owned)":')),
        ("matrix.yaml", MATRIX.replace(PYTHON, '"3.11 && touch /owned"')),
        ("matrix.yaml", MATRIX.replace("2024-01-01", '"2024-01-01 --index-url x"')),
        ("packages.toml", '[recipes.lib]\nenv = { A = "x\\nRUN touch /owned" }'),
        ("packages.toml", '[recipes.lib]\nfiles = { "a /owned" = "" }'),
        ("packages.toml", '[[cuda]]\nwhen = {}\nversion = "1\\nRUN touch /owned"'),
        ("packages.toml", '[[cuda]]\nwhen = {}\nversion = "1"\nconda = ["x; touch /owned"]'),
        ("packages.toml", '[[cuda]]\nwhen = {}\nversion = "1"\nlinks = { lib = "{cuda}/$(touch /owned)" }'),
    ],
)
def test_what_could_become_a_command_is_refused(project, name, text):
    project.write(name, text)

    run = project.repro("render")

    assert run.code == 2
    assert f"{name}:" in run.output


def test_a_base_that_is_no_images_name_is_refused(project):
    assert project.repro("render", "--base", "debian\nRUN touch /owned").code == 2


def test_a_dockerfile_of_the_users_is_not_replaced(project, images):
    (images / "s/Dockerfile").write_text("FROM mine\n")

    run = project.repro("render")

    assert (run.code, (images / "s/Dockerfile").read_text()) == (2, "FROM mine\n")
