"""Cells that are forked from a warm interpreter, with the real command."""

import io
import sys
from pathlib import Path

import pytest

from harness.backends.base import Job
from harness.backends.current import CurrentBackend
from harness.core.activity import Activity
from harness.core.pythons import MINORS
from harness.execution.forks import ForkTrial, group_for_forks
from harness.execution.job_cache import CachedResult, JobCache
from harness.execution.jobs import JobRunner
from harness.project.loading import load_project
from harness.system.capacity import Claim
from harness.system.secrecy import Secrets
from tests.support.projects import (
    FAILS,
    ORDINARY_USER,
    PYTHON,
    ROOT,
    WITHOUT_NAMESPACES,
    processes_with,
    script_leaving_daemon,
)

pytestmark = pytest.mark.usefixtures("isolation")

# Like Keras, it writes a file into HOME and remembers where. A script can ask it whether it is in a fork.
LIBRARY = """
import os, random
print("lib is loaded")
with open({counter!r}, "a") as counter:
    counter.write("+")
SETTINGS = os.path.expanduser("~/settings")
with open(SETTINGS, "w") as settings:
    settings.write("default")
random.seed(1)
NAMESPACE = os.readlink("/proc/self/ns/net")
def is_forked():
    return os.readlink("/proc/self/ns/net") != NAMESPACE
"""
LOOKS_AROUND = f"""
import os, random, socket, subprocess, sys
import lib
assert __name__ == "__main__" and sys.argv == [__file__]
assert os.listdir(sys.path[0]) == [os.path.basename(__file__)]
assert random.random() == random.Random(1).random()
assert open(lib.SETTINGS).read() == "default" and os.listdir() == [] and sys.stdin.read() == ""
open(lib.SETTINGS, "w").write("changed")
open("left-behind", "w").close()
assert [name for _, name in socket.if_nameindex()] == ["lo"]
assert len([name for name in os.listdir("/proc") if name.isdigit()]) == 2
assert not os.access(lib.__file__, os.W_OK)
assert __import__("ctypes").CDLL(None).umount(os.path.dirname(os.getcwd()).encode()) == -1
assert subprocess.run(["umount", "--lazy", os.path.dirname(os.getcwd())]).returncode != 0
{FAILS}
"""


@pytest.fixture
def imports(index, tmp_path):
    """Publish the library, and give a function that counts how often it has been imported."""
    counter = tmp_path / "imports"
    index.wheel("lib", "1.0", code=LIBRARY.format(counter=str(counter)))
    return lambda: len(counter.read_text())


def write_cases(project, bodies, **header):
    for name, body in bodies.items():
        project.case(name, body, dependencies=["lib"], **header)


def interpreters(run):
    return {cell["case"]: cell["interpreter"] for cell in run.cells}


@pytest.mark.slow
@pytest.mark.parametrize(("python", "prefix"), [(PYTHON, []), (PYTHON, ORDINARY_USER), (MINORS[0], [])])
def test_each_fork_has_its_own_folder_isolation_and_log(project, imports, python, prefix):
    write_cases(project, dict.fromkeys(["first", "second", "third"], LOOKS_AROUND), python=f"=={python}.*")

    run = project.repro("run", "--jobs", "2", prefix=prefix)

    assert run.code == 0
    assert imports() == 1
    for cell in run.cells:
        assert (cell["interpreter"], cell["loaded_ahead"]) == ("forked", ["random", "socket", "lib"])
        log = run.log(case=cell["case"])
        assert log.count("lib is loaded") == 1
        assert log.count('File "') == 1


@pytest.mark.slow
def test_an_unexpected_result_is_that_of_a_new_interpreter(project, imports):
    mark = f"daemon-of-{project.root}"
    only_in_a_fork = {
        "passes": "raise SystemExit(0)",
        "fails": "raise ValueError('only in a fork')",
        "crashes": "print(\"KeyError: 'the bug'\"); __import__('os').abort()",
        "hangs": "__import__('signal').pause()",
        "grows": "held = b'x' * 2**29; __import__('time').sleep(2); raise KeyError('the bug')",
    }
    bodies = {
        name: f"import lib\nif lib.is_forked():\n    {code}\n{FAILS}" for name, code in only_in_a_fork.items()
    }
    bodies["mended"] = "import lib"
    daemon = script_leaving_daemon(mark, FAILS).replace("sys, time\n", "sys\n", 1)
    write_cases(project, {**bodies, "leaves": f"import lib\n{daemon}"})

    run = project.repro("run", "--jobs", "7")

    assert run.outcomes() == {**dict.fromkeys([*only_in_a_fork, "leaves"], "reproduced"), "mended": "clean"}
    assert interpreters(run) == {**dict.fromkeys(bodies, "new"), "leaves": "forked"}
    assert "SIGABRT" in run.cell(case="crashes")["fell_back"]
    assert "hung" in run.cell(case="hangs")["fell_back"]
    assert "memory" in run.cell(case="grows")["fell_back"]
    assert "only in a fork" not in run.log(case="fails")
    assert processes_with(mark) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[9], daemon=True).start()",
            "thread",
        ),
        ("import subprocess; child = subprocess.Popen(['sleep', '9'])", "process"),
        ("kept = open(__file__)", "open"),
        ("import mmap; kept = mmap.mmap(-1, 4096)", "shared memory"),
        (FAILS, "the bug"),
    ],
)
def test_imports_that_a_fork_would_not_survive_get_new_interpreters(project, index, code, reason):
    index.wheel("lib", "1.0", code=code)
    write_cases(project, dict.fromkeys(["first", "second"], f"import lib\n{FAILS}"))

    run = project.repro("run")

    assert run.code == 0
    assert interpreters(run) == {"first": "new", "second": "new"}
    assert reason in run.cell(case="first")["fell_back"]


@pytest.mark.slow
def test_a_wrong_guess_of_what_can_be_imported_forks_nothing(project, imports):
    body = f"from importlib.util import find_spec\nif not find_spec('json'):\n    import lib\n{FAILS}"
    write_cases(project, dict.fromkeys(["first", "second"], body))

    run = project.repro("run")

    assert interpreters(run) == {"first": "new", "second": "new"}
    assert "lib is loaded" not in run.log(case="first")


@pytest.mark.slow
def test_what_asks_for_new_interpreters(project, imports):
    write_cases(project, dict.fromkeys(["first", "second"], f"import lib\n{FAILS}"))

    def how_it_ran(*arguments, **options):
        cell = project.repro("run", *arguments, **options).cell(case="first")
        return cell["interpreter"], cell["reused"]

    assert how_it_ran() == ("forked", False)
    assert how_it_ran("--reuse") == ("forked", True)
    assert how_it_ran("--reuse", "--new-interpreters") == ("new", False)
    assert how_it_ran("--reuse") == ("new", True)
    assert how_it_ran(REPRO_NEW_INTERPRETERS="1") == ("new", False)
    assert how_it_ran("--repeat", "2") == ("new", False)
    assert how_it_ran(prefix=WITHOUT_NAMESPACES) == ("new", False)


def test_a_kept_result_of_a_fork_notes_the_modules_that_were_loaded_ahead(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path))
    environment = CurrentBackend(Path(sys.executable), load_project(here=ROOT).facts, Activity(), 1)
    job = Job("job", b"import click\nprint(1)\nimport absent_module", 60, 2**30, self_contained=True)
    group = group_for_forks({"first": (environment, job), "second": (environment, job)})["first"]
    runner = JobRunner(environment.capacity, Activity(), JobCache([], Secrets({}), fresh=False))

    fork = ForkTrial(group, (), lambda ending, _: ending.code == 1)
    result = runner.run(environment, job, Claim(1), io.BytesIO(), "a job", fork=fork)
    group.close()

    assert result.ending.loaded_ahead == ("click",)
    (path,) = tmp_path.glob("*/results/*-0-*.json")
    assert {"click", "absent_module"} <= CachedResult.model_validate_json(path.read_bytes()).asked_for
