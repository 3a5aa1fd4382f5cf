"""The bytecode that a job gets with a package of guest/."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import guest
from harness.backends import guest_bytecode
from harness.system.threads import Once

PYTHON = Path(sys.executable)


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(guest, "PACKAGE", tmp_path / "guest")
    folder = tmp_path / "guest/sample"
    folder.mkdir(parents=True)
    (folder / "answer.py").write_text("print(1)")
    return folder


def import_in_a_later_gate(package, job, monkeypatch):
    """Return what the package's module prints in a new job, and whether it came from bytecode."""
    monkeypatch.setattr(guest_bytecode, "_known", Once())
    copy = package.parent.with_name(job)
    guest_bytecode.copy_folder(package, copy, PYTHON)
    command = [PYTHON, "-B", "-S", "-v", "-c", "import answer"]
    completed = subprocess.run(command, cwd=copy, env={}, capture_output=True, text=True)
    return completed.stdout, f"# code object from '{copy}/__pycache__" in completed.stderr


def test_a_job_gets_the_bytecode_of_the_source_as_it_is_now(package, monkeypatch):
    assert import_in_a_later_gate(package, "first", monkeypatch) == ("1\n", True)
    (package / "answer.py").write_text("print(2)")
    assert import_in_a_later_gate(package, "second", monkeypatch) == ("2\n", True)


def test_damaged_bytecode_is_compiled_again(package, tmp_path, monkeypatch):
    import_in_a_later_gate(package, "first", monkeypatch)
    (stored,) = tmp_path.glob("cache/**/*.zip")
    stored.write_bytes(stored.read_bytes().replace(b"print", b"input"))

    assert import_in_a_later_gate(package, "second", monkeypatch) == ("1\n", True)
