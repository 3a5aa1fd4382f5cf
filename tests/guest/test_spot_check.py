"""The script that asks several releases in forks, run on folders that stand for releases of `lib`."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict

from harness import guest
from harness.guest.spot_check import API_COPY, ORDER_FILE
from tests.support.workbench import FACTS


def states_of_inf(tmp_path, *releases):
    """Return what each release says of `front.lib.Inf`, or None where it gives no answer.

    A release is a dictionary of its files. The environment's `front` imports a `lib` without the name.
    """
    installed = {"front.py": "print('front is imported', flush=True)\nimport lib", "lib.py": ""}
    folders = [tmp_path / f"folder-{number}" for number in range(len(releases) + 1)]
    for folder, files in zip(folders, [installed, *releases], strict=True):
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
    for name in ("script", "out", "tmp"):
        (tmp_path / name).mkdir()
    shutil.copytree(guest.API, tmp_path / "in" / API_COPY)
    script = shutil.copy(guest.SPOT_CHECK, tmp_path / "script")
    order = {
        "questions": [("import", "front", ""), ("attribute", 0, "lib"), ("attribute", 1, "Inf")],
        "before": [{}] * 3,
        "imports": [],
        "checks": [],
        "variables": {},
        "facts": asdict(FACTS.api),
        "folders": list(map(str, folders[1:])),
        "at_once": 2,
    }
    (tmp_path / "in" / ORDER_FILE).write_text(json.dumps(order))
    variables = {"PYTHONPATH": str(folders[0]), "TMPDIR": str(tmp_path / "tmp")}

    run = subprocess.run([sys.executable, script], env=variables, capture_output=True, text=True, check=True)

    assert run.stdout == "front is imported\n"
    outputs = [tmp_path / "out" / str(position) for position in range(len(releases))]
    return [json.loads(path.read_text())[-1]["state"] if path.exists() else None for path in outputs]


def test_each_release_answers_for_itself_though_what_comes_before_it_is_imported_once(tmp_path):
    codes = ["Inf = 1", "", "def __getattr__(name): return 1", "Inf = 1"]

    states = states_of_inf(tmp_path, *({"lib.py": code} for code in codes))

    assert states == ["passed", "failed", "passed", "passed"]


def test_a_release_that_dies_or_has_no_fair_run_gives_no_answer(tmp_path):
    dies = {"lib.py": "import os\nos._exit(1)"}
    never_loaded = {"other.py": ""}
    acts_at_the_start = {"lib.py": "", "lib.pth": "import lib"}

    states = states_of_inf(tmp_path, dies, never_loaded, acts_at_the_start, {"lib.py": ""})

    assert states == [None, None, None, "failed"]
