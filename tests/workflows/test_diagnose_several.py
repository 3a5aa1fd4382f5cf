"""`repro diagnose` on several logs, and on a folder of them."""

import gzip
import json
import os

import pytest

JINJA = "ImportError: cannot import name 'soft_unicode' from 'markupsafe'\n"
UNKNOWN = 'Traceback (most recent call last):\n  File "app.py", line 3, in <module>\nKeyError: 1\n'


@pytest.fixture
def logs(project):
    """Write a folder of logs, with a hidden one, a compressed one and a pipe among them."""
    project.write("logs/api.log", JINJA)
    project.write("logs/app.log", UNKNOWN)
    project.write("logs/lint.log", "All is well.")
    project.write("logs/.git/hidden.log", JINJA)
    (project.root / "logs/old").mkdir()
    (project.root / "logs/old/web.log.gz").write_bytes(gzip.compress(JINJA.encode()))
    os.mkfifo(project.root / "logs/pipe")


def test_each_log_of_a_folder_is_named_and_a_case_is_described_once(project, logs):
    run = project.repro("diagnose", "logs", "logs/api.log")

    sections = [section.splitlines() for section in run.output.split("\n\n")]
    assert run.code == 0
    assert [(section[0], section[1].split(":")[0]) for section in sections[:-1]] == [
        ("==> logs/api.log <==", "jinja_soft_unicode"),
        ("==> logs/app.log <==", "No match."),
        ("==> logs/lint.log <==", "No match, and no Python error in it."),
        ("==> logs/old/web.log.gz <==", "jinja_soft_unicode"),
    ]
    assert run.output.count("pin-markupsafe") == 1
    assert sections[-1] == ["4 logs: 2 with a known bug, 1 with an unknown error, 1 with no match."]


def test_each_logs_json_is_what_it_gives_alone(project, logs):
    project.write("r.txt", "jinja2==2.11.3\nmarkupsafe==2.1.1")
    names = ["logs/app.log", "logs/api.log"]
    alone = [json.loads(project.repro("diagnose", name, "--lock=r.txt", "--json").output) for name in names]

    together = json.loads(project.repro("diagnose", *names, "--lock=r.txt", "--json").output)

    assert [list(answer) for answer in alone] == [["format", "matches", "not_searched", "unknown"]] * 2
    for name, answer, entry in zip(names, alone, together["logs"], strict=True):
        assert entry | {"format": 1} == answer | {"log": name, "unreadable": None}
    assert together["matches"] == [alone[1]["matches"][0] | {"log": "logs/api.log"}]


def test_a_traceback_does_not_run_on_into_the_next_log(project):
    project.write("a.log", '  File "/lib/keras/src/variables.py", line 1, in read\n')
    project.write("b.log", '  File "app.py", line 1, in f\nValueError: NoneType copy mode not allowed\n')

    assert project.repro("diagnose", "a.log", "b.log").code == 1


def test_an_unreadable_log_is_an_error_that_hides_no_other(project, logs):
    run = project.repro("diagnose", "missing.log", "logs/api.log")

    assert run.code == 2
    assert "missing.log: cannot be read" in run.output
    assert "2 logs: 1 not read, 1 with a known bug." in run.output


def test_an_empty_folder_is_no_mismatch(project):
    (project.root / "empty").mkdir()

    run = project.repro("diagnose", "empty")

    assert run.code == 2
    assert "there is no file in that folder" in run.output


def test_a_logs_name_stays_text(project):
    project.write("logs/a\n::error::x\x1b[2J.log", JINJA)

    run = project.repro("diagnose", "logs")

    assert run.output.splitlines()[0] == "==> logs/a ::error::x.log <=="
