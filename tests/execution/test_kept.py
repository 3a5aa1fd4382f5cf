"""What a gate need not run: results that it has kept, and known bugs that the code cannot meet."""

import os
import time
from dataclasses import replace

import pytest

from harness.resolve.answer_cache import cached_answer_for
from harness.resolve.settings import IndexSettings, machine_settings_with
from tests.support.projects import FAILS, PYTHON

GATE = ["gate", "--no-run", "--from", "requirements.txt", "--python", PYTHON]


@pytest.fixture
def team(project, index, tmp_path):
    """Give a project whose `lib` notes its version in a file when loaded, and breaks beside `optional`."""
    lib_code = f"open({str(tmp_path / 'loaded')!r}, 'a').write(VERSION)\ndef run(x): pass\n"
    lib_code += "try:\n    import optional\n    del run\nexcept ImportError:\n    pass"
    for version in "123":
        index.wheel("lib", version, code=lib_code)
    index.wheel("aside", "1")
    index.wheel("optional", "1")
    project.write("requirements.txt", "lib==1\n")
    project.write("app.py", "import lib\nlib.run(1)")
    keys = {"dependencies": ["lib"], "applies": '{ lib = "*" }'}
    project.case("met", f"import lib\nif not hasattr(lib, 'run'): {FAILS}", uses="['lib.run']", **keys)
    body = f"import lib\nif lib.VERSION == '3': {FAILS}"
    project.case("unmet", body, uses="['lib.other']", affected='{ lib = ">=3" }', **keys)
    return project


@pytest.fixture
def gate(team, tmp_path):
    """Give a function that runs a gate, and returns its exit code and the versions of `lib` it loaded."""

    def run(*arguments):
        (tmp_path / "loaded").write_text("")
        finished = team.repro(*GATE, "--out", tmp_path / f"out-{time.monotonic_ns()}", *arguments)
        return finished.code, set((tmp_path / "loaded").read_text())

    return run


@pytest.mark.slow
def test_a_job_runs_again_only_where_what_it_loads_or_looks_for_has_changed(team, gate):
    assert gate("--upgrade", "lib==2") == (0, {"1", "2"})
    assert gate("--upgrade", "lib==2") == (0, set())
    assert gate("--upgrade", "lib==3") == (0, {"3"})
    team.write("requirements.txt", "lib==1\naside==1\n")
    assert gate("--upgrade", "lib==2") == (0, set())
    assert gate("--upgrade", "lib==2", "--fresh") == (0, {"1", "2"})
    assert gate("--upgrade", "lib==2", "--env", "MODE=other") == (0, {"1", "2"})
    assert gate("--upgrade", "lib==2", "optional==1")[0] == 1


@pytest.mark.slow
def test_new_code_is_not_answered_by_what_was_kept_for_the_old(team, index, gate):
    index.wheel("lib", "4", code="def run(x): pass")
    assert gate("--upgrade", "lib==4")[0] == 0
    index.wheel("lib", "5", code="def run(): pass")
    team.write("app.py", "import lib\nlib.run")
    assert gate("--upgrade", "lib==5")[0] == 0

    team.write("app.py", "import lib\nlib.run(1)")

    assert gate("--upgrade", "lib==5")[0] == 1


@pytest.mark.slow
def test_a_known_bug_that_the_code_cannot_meet_is_listed_and_only_strict_runs_it(team):
    quiet = team.repro(*GATE, "--upgrade", "lib==2")
    assert quiet.code == 0
    assert quiet.gate["not_met"] == ["unmet"]
    assert quiet.finding_names("unrelated") == []

    run = team.repro(*GATE, "--upgrade", "lib==3")
    assert run.code == 0
    assert [(finding["name"], finding["after"]) for finding in run.gate["unrelated"]] == [("unmet", "unrun")]
    assert "unmet on" not in run.output

    strict = team.repro(*GATE, "--upgrade", "lib==3", "--strict")
    assert strict.code == 1
    assert strict.finding_names("introduced") == ["unmet"]


@pytest.fixture
def is_kept(tmp_path, monkeypatch):
    """Give a function that asks twice, some hours apart, and returns whether the first answer held."""
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))

    def ask_twice(settings=None, wanted=("lib",), as_of=None, hours=0, between=lambda: None):
        settings = settings or IndexSettings(tmp_path)
        cached_answer_for(settings, wanted, as_of, (), lambda: "first")
        for path in tmp_path.rglob("*.toml"):
            answered_at = time.time() - hours * 3600
            os.utime(path, (answered_at, answered_at))
        between()
        return cached_answer_for(settings, wanted, as_of, (), lambda: "second") == "first"

    return ask_twice


@pytest.mark.parametrize(
    ("as_of", "hours", "kept"),
    [
        (None, 0, True),
        (None, 0.2, False),
        ("2999-01-01T00:00:00Z", 0.2, False),
        ("2024-01-01T00:00:00Z", 23, True),
        ("2024-01-01T00:00:00Z", 25, False),
    ],
)
def test_an_answer_lasts_ten_minutes_or_for_a_past_date_a_day(is_kept, as_of, hours, kept):
    assert is_kept(as_of=as_of, hours=hours) == kept


def test_a_teams_own_packages_are_always_asked_for(is_kept, tmp_path):
    address = "https://example.org/simple"
    plain = IndexSettings(tmp_path)
    for own in ({"default": address}, {"indexes": (address,)}, {"files_links": (str(tmp_path),)}):
        assert not is_kept(replace(plain, **own))
    assert not is_kept(wanted=[f"lib @ {address}/lib.whl"])

    wheels = tmp_path / "wheels"
    wheels.mkdir()
    os.utime(wheels, (0, 0))
    assert not is_kept(replace(plain, find_links=(wheels.as_uri(),)), between=(wheels / "lib.whl").touch)


def test_the_answers_for_a_plain_file_are_kept_and_not_those_under_its_own_uv_settings(is_kept, tmp_path):
    assert is_kept(replace(IndexSettings(tmp_path), project=machine_settings_with({}, tmp_path).project))
    own = machine_settings_with({"override-dependencies": ["lib<2"]}, tmp_path).project
    assert not is_kept(replace(IndexSettings(tmp_path), project=own), wanted=["other"])


def test_an_answer_is_not_kept_past_a_rebuild_of_a_file_that_it_names(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    wheel = tmp_path / "lib-1-py3-none-any.whl"
    wheel.write_text("first build")
    first = f'wheels = [{{ url = "{wheel.as_uri()}" }}]'

    def ask(answer):
        return cached_answer_for(IndexSettings(tmp_path), ["lib"], None, (), lambda: answer)

    assert ask(first) == ask("second") == first
    time.sleep(0.02)
    wheel.write_text("second build")
    os.utime(wheel, (0, 0))
    assert ask("second") == "second"
