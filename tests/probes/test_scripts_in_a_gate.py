"""Tests of `--script`, `--require-run` and `bisect --script` through the real command."""

import pytest

from tests.support.projects import PYTHON, file_texts, run_pasted
from tests.support.watching import notebook

GATE = ["gate", "--upgrade", "lib==4", "--python", PYTHON]
LIBRARY = """
def total(row): return sum(row) % {}
def same(value): return value
def later(): pass
"""


@pytest.fixture
def team(project, index):
    for version in (1, 2, 3, 4):
        # From version 3 on, a total wraps around.
        modulus = 256 if version > 2 else 10**6
        index.wheel("lib", str(version), module="other", files={"lib.py": LIBRARY.format(modulus)})
    project.write("requirements.txt", "lib==1")
    return project


def script_finding(run, category):
    """Return the only finding of a script in this list of the report."""
    (finding,) = [finding for finding in run.gate[category] if finding["kind"] == "script"]
    return finding


def own_files(team):
    return {name: text for name, text in file_texts(team.root).items() if "reports/" not in name}


@pytest.mark.slow
def test_a_written_file_blocks_at_the_line_where_the_sides_part(team, backend, request):
    if backend == "docker":
        request.getfixturevalue("own_images")
    team.write("kept.txt", "mine")
    team.write(
        "export.py",
        """
        import csv, os, sys, time
        import lib
        assert not os.path.exists("out") and open("kept.txt").read() == "mine"
        os.mkdir("out"); os.remove("kept.txt")
        rows = [(name, lib.total([200, int(sys.argv[1])])) for name in ("a", "b")]
        with open(time.strftime("out/sums-%Y%m%d-%H%M%S.csv"), "w") as file:
            csv.writer(file).writerows([("name", "sum"), *rows])
        """,
    )
    before = own_files(team)

    run = team.repro(*GATE, "--script", "export.py 100", "--backend", backend)

    finding = script_finding(run, "introduced")
    assert run.code == 1
    assert finding["name"] == "export.py 100"
    assert finding["used_at"] == ["export.py:5", "export.py:6"]
    assert "export.py:5  rows[0][1] was 300, and is now 44\n" in run.output
    assert "had 'a,300', and now has 'a,44'" in finding["reason"]
    assert [path.read_text() for path in run.out.glob("written/out/*")] == ["name,sum\na,44\nb,44\n"]
    assert own_files(team) == before


@pytest.mark.slow
def test_a_sound_script_and_notebook_are_allowed_and_a_secret_stays_hidden(team):
    team.write("a.py", "import lib, os\nprint(lib.same(2), os.environ['TOKEN'])")
    team.write("b.ipynb", notebook("import lib", "lib.same([1])"))
    team.write("c.py", "import lib, os\nprint(os.environ['TOKEN'] + str(lib.total([300])))")
    gate = [*GATE, "--env=TOKEN", "--script=a.py", "--script=b.ipynb"]

    run = team.repro(*gate, TOKEN="very-secret-word")

    assert (run.code, run.finding_names("unchanged")) == (0, ["lib", "a.py", "b.ipynb"])
    assert "a.py: 2 values are the same" in run.output

    run = team.repro(*gate, "--script=c.py", "--accept=c.py", TOKEN="very-secret-word")

    assert (run.code, run.finding_names("introduced")) == (0, ["c.py"])
    assert "very-secret" not in "".join(file_texts(run.out).values()) + run.output


@pytest.mark.slow
def test_the_command_in_the_report_finds_the_release_at_which_the_values_change(team):
    team.write("a.py", "import lib\nprint(lib.total([300]))")

    finding = script_finding(team.repro(*GATE, "--script", "a.py"), "introduced")

    bisection = run_pasted(team, finding["bisect"])

    assert bisection.returncode == 0
    assert "lib<3" in bisection.stdout


@pytest.mark.slow
def test_calls_that_nothing_ran_are_listed_and_can_be_required(team):
    team.write(
        "shop.py",
        """
        import lib
        def used():
            return [
                lib.same(1),
            ]
        def unused():
            lib.later()
        if __name__ == "__main__":
            unused()
        """,
    )
    team.write("idle.py", "print(1)")
    check = "--check=python -c 'import shop; shop.used()'"

    run = team.repro(*GATE)

    assert (run.code, run.gate["suggested"]) == (3, ["--script shop.py", "--script idle.py"])

    run = team.repro(*GATE, "--script=idle.py")

    assert run.gate["sentence"] == "Inconclusive: your code calls into lib, and none of those calls ran."
    assert (run.code, run.gate["suggested"]) == (3, ["--script shop.py"])

    run = team.repro(*GATE, check)

    assert run.gate["not_run"] == [{"name": "lib.later", "packages": ["lib"], "used_at": ["shop.py:7"]}]
    assert run.code == 0
    assert "lib.later: shop.py:7" in run.output

    run = team.repro(*GATE, check, "--require-run")

    assert (run.code, run.finding_names("unknown")) == (3, ["lib.later"])
    assert team.repro(*GATE, check, "--script=shop.py", "--require-run").code == 0


def test_a_gate_that_only_reads_suggests_what_it_saw(team):
    team.write("train.py", "import lib\nopen('ran', 'w')")
    team.write("shop/__init__.py", "")
    team.write("shop/prices.py", "print(1)")
    team.write("my notes.ipynb", notebook("1"))
    team.write("tests/unit/test_a.py", "def test_a(): pass")
    team.write("model.joblib", "")
    team.write("table.pkl", "no estimator")

    run = team.repro(*GATE, "--no-run")

    assert run.gate["suggested"] == [
        "--tests tests",
        "--script train.py",
        "--script 'my notes.ipynb'",
        "--model model.joblib",
    ]
    assert not (team.root / "ran").exists()


@pytest.mark.slow
def test_a_removed_file_is_a_result_and_the_size_of_the_rewritten_requirements_is_not(team, index):
    index.wheel("lib", "10", module="other", files={"lib.py": LIBRARY.format(256)})
    team.write("data.txt", "mine")
    team.write("tidy.py", "import os, lib\nif lib.total([300]) < 300: os.remove('data.txt')")
    team.write("look.ipynb", notebook("import lib", "!ls -l"))

    run = team.repro(
        "gate", "--upgrade=lib==10", "--python", PYTHON, "--script=tidy.py", "--script=look.ipynb"
    )

    assert script_finding(run, "introduced")["reason"] == "tidy.py:2  data.txt is removed only now"
    assert "look.ipynb" in run.finding_names("unchanged")
    assert (team.root / "data.txt").exists()
