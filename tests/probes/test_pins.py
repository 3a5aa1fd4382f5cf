"""A pin that moves, and that no file imports by name, must still import."""

import pytest

from harness.guest.inspection import own_modules
from harness.probes.imports.choosing_pins import main_modules
from tests.support.projects import PYTHON

BROKEN = "from collections import Mapping"
# The files of the test below that are empty, and so only make a namespace.
EMPTY_FILES = {"ruamel/__init__.py", "nvidia/__init__.py"}


@pytest.mark.parametrize(
    ("package", "files", "modules"),
    [
        ("driver", ["driver/__init__.py", "driver/core.py", "tests/__init__.py", "util.py"], ["driver"]),
        ("PyYAML", ["yaml/__init__.py", "_yaml/__init__.py", "docs/conf.py", "setup.py"], ["yaml"]),
        ("pillow", ["PIL/__init__.py", "pillow.libs/libz-1.so", "../../bin/tool.py"], ["PIL"]),
        ("google-cloud-storage", ["google/cloud/storage/__init__.py"], ["google.cloud.storage"]),
        ("protobuf", ["google/protobuf/__init__.py", "google/_upb/_message.abi3.so"], ["google.protobuf"]),
        ("ruamel.yaml", ["ruamel/__init__.py", "ruamel/yaml/__init__.py"], ["ruamel.yaml"]),
        ("nvidia-cublas", ["nvidia/__init__.py", "nvidia/cublas/lib/libcublas.so"], []),
        ("fast", ["fast.cpython-311-x86_64-linux-gnu.so"], ["fast"]),
        ("types-six", ["six-stubs/__init__.pyi"], []),
    ],
)
def test_a_package_is_loaded_by_its_real_modules(tmp_path, package, files, modules):
    for name in files:
        if "__init__" in name:
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("" if name in EMPTY_FILES else "X = 1")
    (tmp_path / "info").mkdir()
    (tmp_path / "info/RECORD").write_text("".join(f"{name},,\n" for name in files))

    assert main_modules(package, own_modules(tmp_path / "info")) == modules


@pytest.mark.slow
def test_only_a_pin_that_no_longer_imports_blocks(project, index):
    # For each package, how its old and its new wheel are made.
    releases = {
        "driver": [{}, {"code": BROKEN}],
        "other-name": [{"module": "first"}, {"module": "second", "code": BROKEN}],
        "crashing": [{}, {"code": "import os; os._exit(1)"}],
        "sound": [{"files": {"tests.py": ""}}, {"files": {"tests.py": BROKEN, "added.py": BROKEN}}],
        "renamed": [{"module": "before"}, {"module": "after"}],
        "never-worked": [{"code": "import absent"}, {"code": BROKEN}],
        "touchy": [{}, {"code": "import sys\nassert 'sound' not in sys.modules"}],
        "protos": [
            {"module": "space/a", "files": {"space/b.py": ""}},
            {"module": "space/a", "files": {"space/b.py": "import an_extra"}},
        ],
        "optional": [{}, {"code": BROKEN}],
    }
    for name, (old, new) in releases.items():
        index.wheel(name, "1", **old)
        index.wheel(name, "2", **new)
    for version in "12":
        project.write(f"{version}.txt", "\n".join(f"{name}=={version}" for name in releases))
    project.write("app.py", "try:\n    import optional\nexcept ImportError:\n    pass")

    run = project.repro("gate", "--from", "1.txt", "--to", "2.txt", "--python", PYTHON)

    assert {finding["name"]: finding["used_at"] for finding in run.gate["introduced"]} == {
        "driver": ["2.txt:1"],
        "second": ["2.txt:2"],
        "crashing": ["2.txt:3"],
    }
    assert run.finding_names("unknown") == []


@pytest.mark.slow
def test_an_upgrade_holds_such_a_pin_and_one_that_only_stays_is_unknown(project, index):
    index.wheel("lib", "1", code="old = 1")
    index.wheel("lib", "2")
    index.wheel("server", "1", code="from lib import old", requires=["lib"])
    for version, code in (("1", ""), ("2", ""), ("3", BROKEN)):
        index.wheel("driver", version, code=code)
    project.write("requirements.txt", "lib==1\nserver==1\ndriver==1")
    project.write("app.py", "import lib")

    run = project.repro("gate", "--upgrade", "lib==2", "--python", PYTHON)

    assert (run.code, run.finding_names("unknown")) == (3, ["server"])

    holds = project.repro("upgrade", "driver", "--python", PYTHON).upgrade["held"]

    assert [(hold["package"], hold["version"]) for hold in holds] == [("driver", "2")]
