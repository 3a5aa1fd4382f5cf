"""The harness talks to the engine that the `docker` command would. That command makes the contexts here."""

import subprocess

from tests.support.projects import ONE_ENGINE, needs_tool


@ONE_ENGINE
def test_the_engine_is_that_of_the_chosen_context(project, engine, tmp_path):
    def docker(*arguments, **variables):
        command = [needs_tool("docker"), *arguments]
        return subprocess.run(command, env=project.variables | variables, text=True, capture_output=True)

    def reaches_the_engine(**variables):
        doctor = project.repro("doctor", **variables)
        reached = "ok       docker     engine" in doctor.output
        assert reached == (docker("version", **variables).returncode == 0)
        return reached

    address = docker("context", "inspect", "--format={{.Endpoints.docker.Host}}").stdout.strip()
    project.variables.pop("DOCKER_HOST", None)
    project.variables["REPRO_CACHE_DIR"] = str(tmp_path / "cache")
    project.variables["DOCKER_CONFIG"] = str(tmp_path / "docker")
    docker("context", "create", "good", f"--docker=host={address}")
    docker("context", "create", "gone", f"--docker=host=unix://{tmp_path}/gone.sock")

    assert reaches_the_engine(DOCKER_CONTEXT="good")
    docker("context", "use", "gone")
    assert not reaches_the_engine()
    assert f"answers at unix://{tmp_path}/gone.sock" in project.repro("doctor").output
    assert project.repro("clean").code == 0
    assert reaches_the_engine(DOCKER_CONTEXT="good")
    assert reaches_the_engine(DOCKER_CONTEXT="gone", DOCKER_HOST=address)
    assert not reaches_the_engine(DOCKER_CONTEXT="mistyped")
    doctor = project.repro("doctor", DOCKER_CONTEXT="mistyped")
    assert "there is no Docker context 'mistyped'" in doctor.output
