"""What goes wrong around a script is an `error` with its cause, and the next run recovers."""

import os
import random
import shutil
import sys
import time
import uuid

import psutil
import pytest

from harness.execution import job_log
from tests.support.projects import (
    FAILS,
    ONE_ENGINE,
    ORDINARY_USER,
    PYTHON,
    ROOT,
    WITHOUT_NAMESPACES,
    FinishedCommand,
    Project,
    file_texts,
    processes_with,
    script_leaving_daemon,
    wait_until,
)

pytestmark = pytest.mark.slow

USES_LIB = {"body": f"import lib\n{FAILS}", "dependencies": ["lib==1"]}
INDEX_ERRORS = {"down": "503 Service Unavailable", "dropping": "end of file"}


def cached_releases_of_lib(project):
    cache = project.root.parent / "cache"
    return sorted(path.name for path in cache.glob("*/environments/*/lib/*/site-packages/lib-*"))


def test_scripts_that_misbehave_get_their_own_outcome_and_leave_nothing(project, backend):
    mark = uuid.uuid4().hex
    deaf = "import signal, time\nsignal.signal(15, signal.SIG_IGN)\ntime.sleep(600)"
    project.case("deaf", deaf, timeout=1)
    project.case("daemon", script_leaving_daemon(mark, FAILS))
    project.case("bytes", f"import os\nos.write(1, bytes(range(256)) * 100 + b'\\n')\n{FAILS}")
    project.case(
        "endless", "import os, time\nwhile True: os.write(1, b'x' * 2**16); time.sleep(0.002)", timeout=1
    )
    project.case(
        "one_line",
        "import os\nos.write(1, b'x' * 3_000_000 + b'needle' + b'x' * 3_000_000)\nexit(1)",
        signature="'needle'",
    )
    project.case("backtracks", "print('a' * 60 + '!')\nexit(1)", signature="'^(a|aa)+$'")

    run = project.repro("run", "--backend", backend, "--jobs", "1")

    assert run.outcomes() == {
        "deaf": "broken",
        "daemon": "reproduced",
        "bytes": "reproduced",
        "endless": "broken",
        "one_line": "reproduced",
        "backtracks": "error",
    }
    assert "It backtracks" in run.cell(case="backtracks")["reason"]
    assert not processes_with(mark)


def test_a_log_keeps_its_start_and_its_end_past_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(job_log, "LONGEST_OUTPUT", 10)
    monkeypatch.setattr(job_log, "KEPT_END", 10)
    with (tmp_path / "log").open("wb") as log, job_log.LogSink(log) as recorder:
        for number in range(100):
            recorder.write(b"%5d" % number)

    logged = (tmp_path / "log").read_bytes()
    assert logged == b"    0    1\n[repro] 0 MB of output are left out here\n   98   99"


@pytest.fixture
def indexed_backend(request, backend, index):
    """Give the backend's option, for packages of the test's own index. Their images are removed."""
    if backend == "docker":
        request.getfixturevalue("own_images")
    return ("--backend", backend)


def test_killed_at_any_moment_it_leaves_nothing_false_and_reuse_carries_on(project, index, indexed_backend):
    mark = uuid.uuid4().hex
    pace = 1.5 if "docker" in indexed_backend else 0.3
    for number in range(1, 5):
        index.wheel("lib", str(number), padding=2**22)
    project.matrix(f"stacks: {{s: {{python: {PYTHON}, packages: {{lib: {{range: '>=1', each: release}}}}}}}}")
    project.case(
        "one", script_leaving_daemon(mark, f"import lib\ntime.sleep(0.3)\n{FAILS}"), dependencies=["lib"]
    )
    project.write("reports/results.json", '{"format": 1, "run_id": "stale", "cells": []}')
    stale = project.write(
        "reports/index.html", (ROOT / "tests/stored/gate-first-release/index.html").read_text()
    )
    moments = random.Random(1)

    for attempt in range(6):
        index.requests.clear()
        process = project.start("run", "--reuse", *indexed_backend)
        wait_until(lambda: index.requests)
        time.sleep(moments.uniform(0, pace * attempt))
        process.kill()
        killed = project.finish(process)
        wait_until(lambda: not processes_with(mark), seconds=5)
        if stale.exists() and killed.code != 0:
            assert all(cell["status"] == "pass" for cell in killed.cells)
        if (killed.out / "results.json").exists():
            assert killed.results["run_id"] != "stale"
            assert {cell["reason"] for cell in killed.cells} <= {"not run", "KeyError: 'the bug'"}
    finished = {cell["stack"] for cell in killed.cells if cell["status"] == "pass"}
    run = project.repro("run", "--reuse", *indexed_backend)

    assert run.code == 0
    assert len(run.cells) == 5
    assert {cell["stack"] for cell in run.cells if cell["reused"]} >= finished


def test_bad_usage_starts_no_run_and_keeps_the_last_report(project):
    project.case("one")
    before = file_texts(project.repro("run").out)

    assert file_texts(project.repro("run", "no_such_case").out) == before


@pytest.mark.parametrize("fault", ["down", "dropping"])
def test_an_index_that_fails_is_an_error(project, index, fault):
    index.wheel("lib", "1")
    project.case("one", **USES_LIB)
    index.fault = fault

    run = project.repro("run", UV_HTTP_RETRIES="0")

    assert run.code == 3
    assert run.cell()["outcome"] == "error"
    assert INDEX_ERRORS[fault] in run.cell()["reason"]
    index.fault = None
    assert project.repro("run").code == 0


@ONE_ENGINE
@pytest.mark.parametrize("fault", ["down", "dropping"])
def test_an_index_that_fails_in_an_image_build_is_an_error(project, index, own_images, fault):
    index.wheel("lib", "1")
    project.case("one", **USES_LIB, date="2021-01-01")
    assert project.repro("lock").code == 0
    index.fault = fault

    run = project.repro("run", "--backend", "docker")

    assert run.code == 3
    assert run.cell()["outcome"] == "error"
    assert run.cell()["reason"].startswith("cannot build the image")
    assert INDEX_ERRORS[fault] in run.cell()["reason"]
    index.fault = None
    assert project.repro("run", "--backend", "docker").code == 0


def test_a_missing_compiler_is_an_error(project, index, tmp_path):
    backend = """
import os, subprocess, zipfile
def build_wheel(folder, *_, **__):
    subprocess.run(["cc", "--version"], check=True)
    with zipfile.ZipFile(os.path.join(folder, "lib-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("lib.py", "")
        wheel.writestr("lib-1.dist-info/METADATA", open("PKG-INFO").read())
        wheel.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("lib-1.dist-info/RECORD", "")
    return "lib-1-py3-none-any.whl"
"""
    index.source("lib", "1", backend)
    project.case("one", **USES_LIB)

    run = project.repro("run", PATH=str(tmp_path))

    assert "No such file or directory: 'cc'" in run.cell(outcome="error")["reason"]
    assert project.repro("run").code == 0


def test_a_disk_that_fills_under_the_results_is_an_error(project, backend, small_disk):
    prefix, caches = small_disk
    project.case("one", f"print('x' * 70 * 2**20)\n{FAILS}", memory='"512M"')
    out = os.path.dirname(caches["UV_CACHE_DIR"]) + "/out"

    run = project.repro("run", "--backend", backend, "--out", out, prefix=prefix)

    assert run.code == 3
    assert "No space left on device" in run.output
    assert "broken" not in run.output


def start_waiting_run(project, tmp_path, then, *arguments, **options):
    """Start a run whose script waits for the test, and return a function that lets it finish."""
    waits = f"import os, subprocess, sys, time\nos.mkdir('{tmp_path}/waiting')\n"
    waits += f"while not os.path.exists('{tmp_path}/go'): time.sleep(0.05)\nos.rmdir('{tmp_path}/waiting')\n"
    project.case("waits", f"{waits}{then}\n{FAILS}", dependencies=["lib==1"])
    process = project.start("run", "waits", "--stack", "reported", *arguments, **options)
    wait_until((tmp_path / "waiting").exists)

    def resume():
        (tmp_path / "go").touch()
        return project.finish(process)

    return resume


@pytest.mark.parametrize("deleted", ["cache", "interpreter"])
def test_a_cache_or_interpreter_that_is_deleted_in_mid_run_is_an_error(project, index, tmp_path, deleted):
    index.wheel("lib", "1")
    (tmp_path / "interpreter").mkdir()
    shutil.copy(os.path.realpath(sys.executable), tmp_path / f"interpreter/python{PYTHON}")
    project.variables["PATH"] = f"{tmp_path}/interpreter:{project.variables['PATH']}"
    resume = start_waiting_run(
        project, tmp_path, "subprocess.run([sys.executable, '-c', 'import lib'], check=True)"
    )

    shutil.rmtree(tmp_path / deleted)

    assert "was deleted or written to while it ran" in resume().cell(outcome="error")["reason"]
    assert project.repro("run").code == 0


def test_a_file_that_a_cleaner_took_from_deep_in_an_environment_is_put_back(project, index):
    index.wheel("lib", "1", module="lib/deep/part")
    project.case("one", f"import lib.deep.part\n{FAILS}", dependencies=["lib"])
    assert project.repro("run").code == 0

    next(project.root.parent.glob("cache/*/environments/*/lib/*/site-packages/lib/deep/part.py")).unlink()

    run = project.repro("run")
    assert run.cell()["outcome"] == "reproduced"
    assert "installing" in run.output


@pytest.mark.parametrize("backdated", [False, True])
def test_an_edit_in_uvs_cache_reaches_no_script(project, index, isolation, backdated):
    index.wheel("lib", "1", module="lib/deep/part")
    project.case("one", f"import lib.deep.part\n{FAILS}", dependencies=["lib"])
    assert project.repro("run").code == 0

    shared = next(project.root.parent.glob("uv-cache/archive*/*/lib/deep/part.py"))
    shared.write_text("1 / 0")
    if backdated:
        os.utime(shared, (1e9, 1e9))

    assert project.repro("run").cell()["outcome"] == "reproduced"
    assert shared.read_text() == "1 / 0"


@pytest.mark.parametrize("prefix", [[], WITHOUT_NAMESPACES], ids=["isolated", "refused"])
def test_an_environment_is_kept_through_what_changes_none_of_its_files(project, index, isolation, prefix):
    for name in ("lib", "extra"):
        index.wheel(name, "1")
    project.case("one", **USES_LIB)
    project.case("another", f"import lib\n{FAILS}", dependencies=["lib", "extra"])
    assert project.repro("run", "another", prefix=prefix).code == 0
    tomorrow = time.time() + 86400
    os.utime(next(project.root.parent.glob("uv-cache/archive*/*/lib.py")), (tomorrow, tomorrow))
    project.repro("clean")
    assert project.repro("run", "one", prefix=prefix).code == 0

    linked_again = project.repro("run", "another", prefix=prefix)
    shutil.rmtree(project.root.parent / "uv-cache")
    later = project.repro("run", prefix=prefix)

    assert linked_again.code == 0
    assert later.code == 0
    assert "installing" not in later.output


def test_the_run_goes_on_after_the_process_that_starts_commands_is_killed(project, index, tmp_path):
    index.wheel("lib", "1")
    resume = start_waiting_run(project, tmp_path, "import lib", "--repeat", "2")
    (run,) = [child for child in psutil.Process().children() if child.cwd() == str(project.root)]

    (fork_server,) = run.children()
    fork_server.kill()

    assert resume().log().count("KeyError: 'the bug'") == 2


def test_beside_a_run_another_shares_the_cache_but_not_the_folder_and_clean_refuses(project, index, tmp_path):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.case("other", f"import lib\n{FAILS}", dependencies=["lib==2"])
    resume = start_waiting_run(project, tmp_path, "import lib")

    twins = [project.start("run", "other", "--out", name, REPRO_CACHE_LIMIT="1K") for name in ("a", "b")]
    same_folder = project.repro("run", "other")
    clean = project.repro("clean")

    twin_runs = [project.finish(process) for process in twins]
    assert [run.code for run in twin_runs] == [0, 0]
    assert sum(run.output.count("installing") for run in twin_runs) == 1
    assert same_folder.code == 2
    assert clean.code == 3
    assert "is being written by another run" in same_folder.output
    assert resume().code == 0


def test_the_cache_drops_what_was_used_longest_ago(project, index):
    project.variables["REPRO_CACHE_LIMIT"] = "5M"
    index.wheel("shared", "1", padding=2**21)
    for number in "123":
        index.wheel("lib", number, padding=2**20)
        project.case(f"case{number}", dependencies=[f"lib=={number}", "shared"])

    for number in "1213":
        assert project.repro("run", f"case{number}").code == 0

    assert cached_releases_of_lib(project) == ["lib-1.dist-info", "lib-3.dist-info"]


@pytest.mark.parametrize("prefix", [[], WITHOUT_NAMESPACES], ids=["isolated", "refused"])
def test_a_script_that_writes_into_its_packages_changes_no_other_verdict(project, index, isolation, prefix):
    index.wheel("lib", "1")
    index.wheel("extra", "1")
    honest = f"import lib\nif lib.VERSION == '1': {FAILS}"
    project.case(
        "writes", f"import lib\nopen(lib.__file__, 'a').write('VERSION = 0')\n{FAILS}", dependencies=["lib"]
    )
    project.case("same", honest, dependencies=["lib"])
    project.case("another", honest, dependencies=["lib", "extra"])

    expected = "error" if prefix else "broken"
    assert project.repro("run", "writes", prefix=prefix).cell()["outcome"] == expected
    assert project.repro("run", "same", "another", prefix=prefix).code == 0


def test_the_hosts_settings_and_tokens_reach_no_script_or_report(project, backend, tmp_path):
    (tmp_path / "home/.keras").mkdir(parents=True)
    (tmp_path / "home/.keras/keras.json").write_text('{"backend": "jax"}')
    (tmp_path / "home/planted.py").write_text("")
    body = f"""
        import glob, importlib.util, os
        assert not importlib.util.find_spec("planted") and not importlib.util.find_spec("pytest")
        assert not os.path.exists(os.path.expanduser("~/.keras"))
        assert not [name for name in os.environ if name.startswith(("TF_", "KERAS"))]
        print(os.environ)
        {FAILS}
    """
    project.case("one", body)
    host_variables = {
        "PYTHONPATH": tmp_path / "home",
        "VIRTUAL_ENV": sys.prefix,
        "HOME": tmp_path / "home",
        "GITHUB_TOKEN": "hunter2",
        "TF_USE_LEGACY_KERAS": "1",
        "KERAS_BACKEND": "jax",
    }

    run = project.repro(
        "run", "--backend", backend, **{name: str(value) for name, value in host_variables.items()}
    )

    assert run.code == 0
    assert "hunter2" not in run.output + str(file_texts(run.out))


def test_an_ordinary_user_with_a_read_only_project_at_a_long_accented_path(
    tmp_path, backend, project, isolation
):
    deep_folder = tmp_path.joinpath(*["d\xe9j\xe0 vu " + "x" * 100] * 8)
    awkward = Project(deep_folder / "pro ject", deep_folder / "ca che")
    awkward.variables = project.variables | {
        "REPRO_CACHE_DIR": str(deep_folder / "ca che"),
        "TMPDIR": str(deep_folder),
    }
    awkward.case("one", f"import six\n{FAILS}", dependencies=["six==1.16.0"], date="2024-01-01")
    mount = 'mount --bind -o ro "$PWD" "$PWD" && cd "$PWD" && ! touch probe 2>/dev/null && exec "$@"'
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh", *ORDINARY_USER]

    run = awkward.repro("run", "--backend", backend, "--out", deep_folder / "r\xe9sultats", prefix=prefix)
    refused = awkward.repro("run", prefix=prefix)

    assert run.code == 0
    assert "the bug" in FinishedCommand(0, "", deep_folder / "r\xe9sultats").log()
    assert refused.code == 2
    assert "Choose another --out" in refused.output


def test_long_cells_start_first(project):
    for name in "abcdef":
        seconds = 0.6 if name == "f" else 0
        project.case(name, f"import time\ntime.sleep({seconds})\n{FAILS}", dependencies=[])
    project.repro("run")

    run = project.repro("run", "--jobs", "1")

    # Three cells get ready at once, and whichever is first starts.
    assert "f" in [started[0] for started in run.output.split("running ")[1:4]]
