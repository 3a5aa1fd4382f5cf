"""What a script can see and leave behind, and what a stopped run leaves."""

import json
import signal
import socket
import subprocess
import sys
import time
import uuid

import pytest

from tests.support.projects import (
    ORDINARY_USER,
    WITHOUT_NAMESPACES,
    FinishedCommand,
    processes_with,
    script_leaving_daemon,
    wait_until,
)

pytestmark = pytest.mark.slow


def test_a_cell_gets_fresh_folders_and_only_allowed_variables(project, tmp_path):
    body = """
        import json, os, tempfile
        folders = [os.getcwd(), os.path.expanduser("~"), tempfile.gettempdir()]
        files = [os.listdir(folder) for folder in folders]
        print("SEEN", json.dumps({"folders": folders, "files": files, "variables": dict(os.environ)}))
        for folder in folders:
            open(os.path.join(folder, "litter"), "w").close()
        raise KeyError("the bug")
    """
    project.case("one", body)
    long_folder = tmp_path / ("long" * 20)
    long_folder.mkdir()
    host_variables = {
        "SECRET_TOKEN": "hunter2",
        "KERAS_BACKEND": "jax",
        "PYTHONPATH": "/nowhere",
        "TMPDIR": str(long_folder),
    }

    run = project.repro("run", "--repeat", "2", TZ="Asia/Tokyo", **host_variables)

    reports = [line.removeprefix("SEEN ") for line in run.log().splitlines() if line.startswith("SEEN ")]
    first, second = map(json.loads, reports)
    assert first["files"] == second["files"] == [[], [], []]
    assert len({*first["folders"], *second["folders"]}) == 6
    assert len(first["variables"]["TMPDIR"]) <= 43
    assert not {"SECRET_TOKEN", "KERAS_BACKEND", "PYTHONPATH", "REPRO_CACHE_DIR"} & set(first["variables"])
    allowed = {"TZ": "Asia/Tokyo", "RAY_USAGE_STATS_ENABLED": "0", "CUDA_VISIBLE_DEVICES": ""}
    assert allowed.items() <= first["variables"].items()
    assert subprocess.run(["ls", "-d", *first["folders"]], capture_output=True).stdout == b""


@pytest.mark.parametrize("user", [[], ORDINARY_USER], ids=["as started", "ordinary user"])
def test_a_cell_has_its_own_loopback_and_cannot_change_its_packages(project, isolation, user):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        body = f"""
            import os, socket, sys
            assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w", "lo"))] == ["lo"]
            assert socket.socket().connect_ex({outside.getsockname()!r}) != 0
            own = socket.create_server((socket.gethostbyname(socket.gethostname()), 0))
            socket.create_connection(own.getsockname())
            assert os.statvfs(sys.prefix).f_flag & os.ST_RDONLY
            assert len([name for name in os.listdir("/proc") if name.isdigit()]) == 2
            raise KeyError("the bug")
        """
        project.case("one", body)
        run = project.repro("run", prefix=user)

    assert run.code == 0
    assert "refuses isolation" not in run.output


def test_no_process_outlives_its_cell(project, prefix):
    mark = uuid.uuid4().hex
    project.case("ends", script_leaving_daemon(mark, "raise KeyError('the bug')"))
    project.case("hangs", script_leaving_daemon(mark, "print('waiting'); time.sleep(600)"), timeout=2)

    run = project.repro("run", "--jobs", "1", prefix=prefix)

    assert run.outcomes() == {"ends": "reproduced", "hangs": "broken"}
    assert not processes_with(mark)
    assert run.output.count("refuses isolation") == (1 if prefix == WITHOUT_NAMESPACES else 0)


def test_a_script_inherits_no_descriptor_and_no_ignored_signal(project, prefix):
    body = """
        import os, signal
        # The fourth is that of the listing itself.
        assert sorted(os.listdir("/proc/self/fd")) == list("0123")
        ignored = {number for number in signal.Signals if signal.getsignal(number) == signal.SIG_IGN}
        assert ignored == {signal.SIGPIPE, signal.SIGXFSZ}, "Python ignores only these two by itself"
        raise KeyError("the bug")
    """
    project.case("one", body)

    run = project.repro("run", prefix=[*prefix, "sh", "-c", 'trap "" HUP INT QUIT TERM; exec "$@"', "-"])

    assert run.cell()["outcome"] == "reproduced"


def test_isolation_can_be_made_a_condition(project, isolation):
    project.case("one")

    run = project.repro("run", prefix=WITHOUT_NAMESPACES, REPRO_REQUIRE_ISOLATION="1")

    assert run.code == 3
    assert "refuses isolation" in run.cell(outcome="error")["reason"]


def test_memory_is_counted_over_all_of_a_cells_processes(project, backend):
    child = "import time; data = b'x' * 60 * 2**20; time.sleep(60)"
    body = f"""
        import subprocess, sys
        for child in [subprocess.Popen([sys.executable, "-c", {child!r}]) for _ in range(3)]:
            child.wait()
    """
    project.case("one", body, memory='"64M"')

    assert "killed for memory" in project.repro("run", "--backend", backend).cell(outcome="error")["reason"]


def start_until_second_cell(project, mark, prefix=()):
    """Start a run, and return its process once one cell has finished and another is running."""
    project.case("a_quick")
    project.case("b_slow", script_leaving_daemon(mark, "time.sleep(600)"))
    assert project.repro("run", "a_quick").code == 0
    process = project.start("run", "--jobs", "2", prefix=prefix)
    state = FinishedCommand(0, "", project.root / "reports")
    wait_until(
        lambda: processes_with(mark) and state.outcomes() == {"a_quick": "reproduced", "b_slow": "error"}
    )
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_finished_cells(project, stop):
    mark = uuid.uuid4().hex
    process = start_until_second_cell(project, mark)

    process.send_signal(stop)
    stopped = time.monotonic()
    run = project.finish(process)

    assert time.monotonic() - stopped < 5
    assert run.code == 130
    assert run.cell(case="a_quick")["status"] == "pass"
    assert run.cell(case="b_slow", outcome="error")["reason"] == "not run"
    assert not processes_with(mark)


def test_a_killed_run_leaves_no_process_and_no_green_report(project, prefix):
    mark = uuid.uuid4().hex
    process = start_until_second_cell(project, mark, prefix)

    process.kill()
    run = project.finish(process)

    wait_until(lambda: not processes_with(mark), seconds=5)
    assert run.cell(case="b_slow", status="error")["reason"] == "not run"
    assert 'errors="1"' in (run.out / "junit.xml").read_text()


def test_a_terminal_gets_live_progress(project):
    project.case("one", "import time; time.sleep(1.5); raise KeyError('the bug')")
    in_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]

    run = project.repro("run", prefix=in_terminal, TERM="xterm")

    assert run.output.count("0 of 1 cells done") > 1
    assert "running" in run.output
    assert "\x1b[" in run.output
