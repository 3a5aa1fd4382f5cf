"""Nightly builds and pre-releases, from an index on loopback."""

import json
import re

import pytest

from tests.support.projects import PYTHON, run_pasted

NIGHTS = [f"3.1.0.dev202401{day:02}03" for day in range(1, 13)]
BROKEN_FROM = NIGHTS[7]
CHECK = "import keras\nif keras.BROKEN:\n    raise KeyError('the bug')"


@pytest.fixture
def builds(project, index):
    """Return an index with releases and twelve nights of Keras, and add a case that the eighth breaks."""
    for version, day in (("2.0.0", "2023-06-01"), ("2.9.0", "2023-12-01")):
        index.wheel("keras", version, day, code="BROKEN = False")
    for version in NIGHTS:
        code = f"BROKEN = {version >= BROKEN_FROM}"
        index.wheel("keras-nightly", version, f"2024-01-{version[-4:-2]}", module="keras", code=code)
    index.wheel("addon", "1.0", requires=["keras>=2"])
    index.wheel("strict", "1.0", requires=["keras<3"])
    for name in ("tensorflow", "tensorflow-cpu"):
        index.wheel(name, "2.16.0", requires=["keras>=2.9"], module="tensorflow")
    index.wheel(
        "tf-nightly", "2.17.0.dev20240105", "2024-01-05", ["keras-nightly>=3.0.0.dev"], module="tensorflow"
    )
    header = {"applies": '{ keras = ">=2" }', "affected": '{ keras = ">=9" }'}
    project.case(
        "ours",
        CHECK + "\nimport sys\nassert 'keras' in sys.modules",
        dependencies=[f"keras=={BROKEN_FROM}"],
        **header,
    )
    return index


def write_early_stack(project, packages, **keys):
    """Write a matrix with the one stack `early`."""
    more_keys = "".join(f", {key}: {value}" for key, value in keys.items())
    project.matrix(f"stacks:\n  early: {{python: {PYTHON}, packages: {{{packages}}}{more_keys}}}")


def planned_cell(project):
    project.repro("plan", "--stack", "early")
    return json.loads((project.root / "reports/plan.json").read_text())["cells"][0]


@pytest.mark.parametrize(
    ("packages", "keys", "pins"),
    [
        ("keras: nightly, addon: latest", {}, {"keras-nightly": NIGHTS[-1], "addon": "1.0"}),
        ("keras: Nightly", {"as_of": "2024-01-03"}, {"keras-nightly": NIGHTS[2]}),
        ("keras-nightly: latest", {}, {"keras-nightly": NIGHTS[-1]}),
        (f"keras: {NIGHTS[1]}", {}, {"keras-nightly": NIGHTS[1]}),
        ("keras: nightly, tensorflow: 2.16.0", {}, {"keras-nightly": NIGHTS[-1], "tensorflow-cpu": "2.16.0"}),
        (
            "tensorflow: nightly, addon: latest",
            {},
            {"keras-nightly": NIGHTS[-1], "tf-nightly": "2.17.0.dev20240105", "addon": "1.0"},
        ),
        ("tensorflow: nightly, keras: 2.9.0", {}, {"keras": "2.9.0", "tf-nightly": "2.17.0.dev20240105"}),
        ("keras: latest", {}, {"keras": "2.9.0"}),
        ("keras: pre", {}, {"keras": "3.1.0rc1"}),
    ],
)
def test_a_nightly_stands_in_for_the_release_and_is_never_beside_it(project, builds, packages, keys, pins):
    builds.wheel("keras", "3.1.0rc1", "2024-02-01")
    write_early_stack(project, packages, **keys)

    assert planned_cell(project)["pins"] == pins


@pytest.fixture
def legacy_keras(builds):
    """Add releases and nightly builds of tf-keras to the index."""
    builds.wheel("tf-keras", "2.15.0", module="tf_keras", code="raise AttributeError('too old')")
    builds.wheel("tf-keras", "2.16.0", requires=["tensorflow>=2.16,<2.17"], module="tf_keras")
    for version in ("2.17.0.dev20240104", "2.18.0.dev20240301"):
        builds.wheel("tf-keras-nightly", version, requires=[f"tf-nightly~={version[:10]}"], module="tf_keras")
    builds.wheel("hub", "1.0", requires=["tf-keras>=2.16"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("packages", "pins"),
    [
        ("tensorflow: nightly, tf-keras: latest", {"tf-keras-nightly": "2.17.0.dev20240104"}),
        ("tensorflow: nightly, hub: latest", {"tf-keras-nightly": "2.17.0.dev20240104"}),
        ("tensorflow: nightly, tf-keras: 2.15.0", {"tf-keras": "2.15.0"}),
        ("tensorflow: nightly", {}),
        ("keras: nightly, tf-keras: latest", {"tf-keras": "2.16.0"}),
    ],
)
def test_tf_keras_is_a_nightly_beside_that_of_tensorflow(project, legacy_keras, packages, pins):
    write_early_stack(project, packages)

    assert {name: pin for name, pin in planned_cell(project)["pins"].items() if "tf-keras" in name} == pins


def test_an_old_tf_keras_never_stands_in_for_a_nightly_that_does_not_resolve(project, builds):
    builds.wheel("tf-keras", "2.15.0", module="tf_keras")
    write_early_stack(project, "tensorflow: nightly, tf-keras: latest")

    assert "no tf-keras-nightly goes with the nightly build of tensorflow" in planned_cell(project)["error"]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["tf-keras", "tf-keras==2.16.0", "hub==1.0"])
def test_a_gate_on_the_nightly_tensorflow_takes_tf_keras_along(team, legacy_keras, line):
    team.write("requirements.txt", f"tensorflow==2.16.0\n{line}\n")
    team.write("train.py", "import tf_keras")

    gate = team.repro("gate", "--python", PYTHON, "--upgrade", "tensorflow@nightly", "--script", "train.py")

    assert gate.code == 0
    assert gate.gate["to"]["packages"]["tf-keras"] == "2.17.0.dev20240104"


def test_another_packages_bound_on_the_release_holds_for_the_nightly(project, builds):
    write_early_stack(project, "keras: nightly, strict: latest")

    assert "keras<3" in planned_cell(project)["error"]


@pytest.mark.slow
def test_an_early_warning_is_reported_apart_and_fails_only_a_run_of_its_own(project, builds):
    write_early_stack(project, "keras: nightly")

    run = project.repro("run")

    cell = run.cell(stack="early")
    assert run.code == 0
    assert cell["status"] == "fail"
    assert cell["packages"] == {"keras": NIGHTS[-1]}
    assert "Early warning: " in run.output
    assert "ours on early" in (run.out / "summary.md").read_text().partition("## Early warning")[2]
    assert 'id="early"' in (run.out / "index.html").read_text()
    assert "<failure" not in (run.out / "junit.xml").read_text()
    assert project.repro("run", "--stack", "early").code == 1
    write_early_stack(project, "keras: nightly", early_warning="false")
    assert project.repro("run", "--reuse").code == 1


@pytest.mark.slow
def test_no_shard_and_no_night_is_red_for_an_early_warning(project, builds):
    write_early_stack(project, "keras: nightly")
    assert project.repro("plan", "--shards", "2", "--out", "night").code == 0

    shards = [
        project.repro("run", "--plan", "night", "--shard", f"{number}/2", "--out", f"parts/{number}")
        for number in (1, 2)
    ]
    report = project.repro("report", "parts", "--plan", "night")

    assert [run.code for run in (*shards, report)] == [0, 0, 0]
    assert report.cell(stack="early")["status"] == "fail"


@pytest.mark.slow
def test_a_dated_nightly_is_locked(project, builds):
    write_early_stack(project, "keras: nightly", as_of="2024-01-03")
    assert project.repro("lock").code == 0

    assert project.repro("lock", "--check").code == 0
    assert f"keras-nightly=={NIGHTS[2]}" in (project.root / "images/early/requirements.txt").read_text()


@pytest.mark.slow
def test_a_wheel_that_is_replaced_under_its_url_gives_a_new_environment(project, builds, backend, request):
    if backend == "docker":
        request.getfixturevalue("own_images")
    url = builds.url.replace("simple", "files/ray-3.0.0.dev0-{python}-none-any.whl")
    project.write("packages.toml", f'[nightlies]\nray = "{url}"')
    project.case(
        "ours",
        "import ray\nassert ray.NIGHT == 1, 'later'",
        applies='{ ray = ">=2" }',
        affected='{ ray = "<2" }',
        signature='"later"',
    )
    write_early_stack(project, "ray: nightly")
    builds.wheel("addon", "2.0")

    cells = []
    for night in (1, 2):
        builds.wheel(
            "ray",
            "3.0.0.dev0",
            requires=["addon"],
            code=f"NIGHT = {night}",
            tag=f"cp{PYTHON.replace('.', '')}-none-any",
        )
        del builds.projects["ray"]
        project.repro("plan", "--stack", "early", "--out", "night")
        cells.append(project.repro("run", "--plan", "night", "--backend", backend).cell(stack="early"))

    assert [cell["outcome"] for cell in cells] == ["clean", "reproduced"]
    assert cells[1]["packages"] == {"addon": "2.0", "ray": "3.0.0.dev0"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("packages", "keys", "cause"),
    [
        ("pandas: nightly", {}, "no nightly build of pandas is known"),
        ("ray: 'https://me:hunter2secret@example.org/ray-1-py3-none-any.whl'", {}, "netrc"),
        ("ray: 'https://example.org/ray.tar.gz'", {}, "the URL of a wheel"),
        ("ray: 'https://example.org/ray-1-py3-none-any.whl'", {"as_of": "2024-01-01"}, "Remove as_of"),
    ],
)
def test_a_build_that_cannot_be_had_is_refused_at_its_line(project, packages, keys, cause):
    write_early_stack(project, packages, **keys)

    listing = project.repro("list")

    assert listing.code == 2
    assert re.search(f"matrix.yaml:2: .*{cause}", listing.output)


@pytest.fixture
def team(project, builds):
    """Return a project that pins a release of Keras, and has a script in place of the case."""
    project.write("requirements.txt", "keras==2.9.0\naddon==1.0\n")
    project.write("train.py", CHECK)
    (project.root / "repros/ours.py").unlink()
    return project


@pytest.mark.slow
def test_the_gate_blocks_on_a_nightly_and_its_command_finds_the_night(team):
    gate = team.repro("gate", "--python", PYTHON, "--upgrade", "keras@nightly", "--script", "train.py")

    assert gate.code == 1
    assert gate.gate["moves"] == [{"name": "keras", "before": "2.9.0", "after": NIGHTS[-1]}]
    assert gate.gate["causes"][0]["blame"][0]["package"] == "keras"
    assert "\nkeras==" not in (gate.out / "new-pins.txt").read_text()
    assert gate.gate["apply"] == []
    bisect_output = run_pasted(team, gate.gate["introduced"][0]["bisect"]).stdout
    assert f"keras {NIGHTS[6]} (2024-01-07) is good, {BROKEN_FROM} (2024-01-08) is bad" in bisect_output
    assert "To avoid it" not in bisect_output


@pytest.mark.slow
def test_the_gate_takes_a_wheel_by_its_url(team, builds):
    builds.wheel("addon", "3.0.0.dev0")
    del builds.projects["addon"][-1]
    team.write("requirements.txt", "keras==2.9.0\naddon>=1,<2\n")
    url = builds.url.replace("simple", "files/addon-3.0.0.dev0-py3-none-any.whl")

    gate = team.repro("gate", "--python", PYTHON, "--upgrade", f"addon @ {url}", "--script", "train.py")

    assert gate.code == 0
    assert gate.gate["to"]["packages"]["addon"] == "3.0.0.dev0"


@pytest.mark.slow
def test_a_team_on_a_nightly_can_go_to_the_release(team, builds):
    team.write("requirements.txt", f"keras-nightly=={NIGHTS[0]}\naddon==1.0\n")
    builds.wheel("keras", "3.1.0", "2024-02-01", code="BROKEN = False")

    gate = team.repro("gate", "--python", PYTHON, "--upgrade", "keras==3.1.0", "--script", "train.py")

    assert gate.code == 0
    assert gate.gate["from"]["packages"] == {"addon": "1.0", "keras": NIGHTS[0]}
    assert "+keras==3.1.0" in (gate.out / "upgrade.patch").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("ends", ["--good 2.0.0 --bad nightly", "--good 2.9.0 --bad 3.1.0 --nightly"])
def test_a_search_narrows_to_one_night(project, builds, ends):
    builds.wheel("keras", "3.1.0", "2024-02-01", code="BROKEN = True")

    search = project.repro("bisect", "ours", "--package", "keras", *ends.split())

    assert (
        f"Found: keras {NIGHTS[6]} (2024-01-07) is good, {BROKEN_FROM} (2024-01-08) is bad" in search.output
    )


@pytest.mark.slow
def test_the_keras_nightly_that_a_released_tensorflow_requires_is_a_package_of_its_own(team, builds):
    old = "2.5.0.dev2021032900"
    builds.wheel("keras-nightly", old, module="old_keras")
    for name in ("tensorflow", "tensorflow-cpu"):
        builds.wheel(name, "2.5.0", requires=["keras-nightly~=2.5.0.dev"], module="tensorflow")
    builds.wheel("protobuf", "3.20.0")
    team.write("requirements.txt", f"tensorflow==2.5.0\nkeras==2.0.0\nkeras-nightly=={old}\n")

    gate = team.repro("gate", "--python", PYTHON, "--upgrade", "tensorflow")

    assert gate.gate["from"]["packages"].items() >= {"keras": "2.0.0", "keras-nightly": old}.items()
    assert gate.gate["to"]["packages"].items() >= {"tensorflow": "2.16.0", "keras": "2.9.0"}.items()


@pytest.mark.slow
def test_a_packages_own_dated_pre_release_hides_no_release_from_a_search(project, builds):
    for month, version in enumerate(["1.0", "1.1.dev20200201", "1.1", "1.2", "1.3"], 1):
        builds.wheel("lib", version, f"2020-0{month}-01", code=f"assert {month} < 4")
    project.write("requirements.txt", "lib==1.0")

    search = project.repro(
        "bisect",
        *f"--import lib --from requirements.txt --python {PYTHON} --package lib --good 1.0 --bad 1.3".split(),
    )

    assert "Found: lib 1.1 (2020-03-01) is good, 1.2 (2020-04-01) is bad" in search.output


@pytest.mark.slow
def test_a_named_nightly_that_does_not_resolve_fails_no_run_beside_other_stacks(project, builds):
    write_early_stack(project, "keras: nightly, strict: latest")

    assert project.repro("run", "--stack", "reported", "--stack", "early").code == 0
    assert project.repro("run", "--stack", "early").code == 3
