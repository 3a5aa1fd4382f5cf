"""Finding a Python or a shared library, and getting one where there is none."""

import pytest

from harness.core.model import Python
from harness.core.pythons import choose_python
from tests.support.projects import FAILS

ON_37 = {"python": "==3.7.*", "dependencies": ["markupsafe==2.0.1"]}


@pytest.fixture
def bare_machine(project, tmp_path):
    """Give the project a machine that has no Python to find, and on which uv downloads none."""
    nothing = str(tmp_path / "nothing")
    project.variables |= {"PATH": nothing, "PYENV_ROOT": nothing, "UV_PYTHON_INSTALL_DIR": nothing}
    project.variables |= {"REPRO_CACHE_DIR": str(tmp_path / "cache"), "UV_PYTHON_DOWNLOADS": "never"}
    (tmp_path / "cache/repro-v1").mkdir(parents=True)


@pytest.mark.parametrize(
    ("specifier", "chosen"),
    [
        ("", Python("3.11")),
        ("==3.10", Python("3.10")),
        ("==3.7.*", Python("3.7")),
        (">=3.8", Python("3.11")),
        (">=3.12,<4", Python("3.12")),
        ("<3.10", Python("3.9")),
        ("==3.9.18", Python("3.9", "==3.9.18")),
    ],
)
def test_a_specifier_stands_for_one_minor_version(specifier, chosen):
    assert choose_python(specifier) == chosen


@pytest.mark.slow
def test_a_missing_python_and_library_come_from_conda_forge_once(project, bare_machine, tmp_path, request):
    (tmp_path / "cache/repro-v1/conda").symlink_to(request.config.cache.mkdir("conda"))
    project.write("packages.toml", '[libraries]\nmarkupsafe = { "libhwy.so" = "libhwy" }')
    body = f"""
        import ctypes, sys, markupsafe
        assert sys.version_info[:2] == (3, 7)
        ctypes.CDLL("libhwy.so")
        {FAILS}
    """
    project.case("one", body, **ON_37)

    first_run = project.repro("run")
    second_run = project.repro("run")

    assert first_run.code == 0
    assert second_run.code == 0
    assert "fetching Python 3.7" in first_run.output
    assert "fetching" not in second_run.output
    assert second_run.cell()["python"].startswith("3.7.")


def test_a_python_that_cannot_be_had_is_an_error(project, bare_machine, tmp_path):
    impostor = project.write("bin/python3.7", "#!/bin/sh\necho pyenv: command not found\nexit 127")
    impostor.chmod(0o755)
    project.case("one", python="==3.7.*")
    project.case("other")

    run = project.repro("run", PATH=str(impostor.parent), REPRO_CONDA_CHANNEL=(tmp_path / "empty").as_uri())

    assert run.code == 3
    reason = run.cell(case="one", outcome="error")["reason"]
    assert "no Python 3.7 on this machine" in reason
    assert "with uv" in reason
    assert "from conda-forge" in reason
    assert run.cell(case="other")["status"] == "pass"
