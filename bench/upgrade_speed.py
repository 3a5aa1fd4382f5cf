"""Measures how many sets and how much time `repro upgrade` takes, beside one gate of the same project.

make bench PARTS=upgrade
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path

from bench.gate_speed import PROJECT
from bench.measuring import REPRO, measure, set_aside

PACKAGES = [f"package{number:02}" for number in range(30)]
RELEASE_COUNT = 5
LAST_GOOD_RELEASE = 3
CULPRITS = ("package11", "package23")
# Keras 3 has no `legacy` optimizers.
KERAS_2_ONLY = "\n\ndef slower():\n    return keras.optimizers.legacy.Adam(0.001)\n"
FOUR_PINS = "numpy==1.24.4\nscipy==1.10.1\npandas==1.5.3\nscikit-learn==1.1.3\n"
FOUR_REMOVED_NAMES = """\
import numpy as np
import pandas as pd
from scipy.integrate import simps
from sklearn.metrics import plot_confusion_matrix

def test_all():
    table = pd.DataFrame({"a": [1]}).append({"a": 2}, ignore_index=True)
    assert simps(table["a"]) < np.Inf
"""
# Each project, with its heading and the upgrade that its gate is timed on.
PROJECTS = {
    "thirty": ("Upgrade 30 packages, two culprits", "package11==5"),
    "four": ("Upgrade 4 packages that removed a name", "scipy==1.14.0"),
    "keras": ("Upgrade a Keras 2 project", "tensorflow==2.17.0"),
}
OPTIONS = ("--python", "3.11", "--tests", "tests", "--jobs", "2")


def write_wheel(folder: Path, name: str, version: int) -> None:
    is_bad = name in CULPRITS and version > LAST_GOOD_RELEASE
    dist_info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "VALUE = 1" if is_bad else "VALUE = 0")
        wheel.writestr(f"{dist_info}/METADATA", f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{dist_info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{dist_info}/RECORD", "")


def write_thirty_packages(folder: Path) -> Path:
    """Write a project in which only a test shows that a culprit has changed, and no error names it."""
    (folder / "wheels").mkdir(parents=True)
    for name in PACKAGES:
        for version in range(1, RELEASE_COUNT + 1):
            write_wheel(folder / "wheels", name, version)
    pins = "".join(f"{name}==1\n" for name in PACKAGES)
    # No index may be asked for these made-up names, so pytest comes from the folder too.
    measure(sys.executable, "-m", "pip", "download", "--dest=wheels", "pytest", folder=folder)
    (folder / "requirements.txt").write_text("--no-index\n--find-links wheels\n" + pins)
    (folder / "tests").mkdir()
    tests = [
        f"def test_{index}():\n    value = __import__({name!r}).VALUE\n    assert value == 0, {index}\n"
        for index, name in enumerate(PACKAGES)
    ]
    (folder / "tests/test_values.py").write_text("".join(tests))
    return folder


def write_keras_project(folder: Path) -> Path:
    shutil.copytree(PROJECT, folder)
    with (folder / "churn.py").open("a") as source:
        source.write(KERAS_2_ONLY)
    return folder


def write_four_packages(folder: Path) -> Path:
    (folder / "tests").mkdir(parents=True)
    (folder / "requirements.txt").write_text(FOUR_PINS)
    (folder / "tests/test_names.py").write_text(FOUR_REMOVED_NAMES)
    return folder


class UpgradeBenchmark:
    """The projects, each of which is upgraded with nothing but the downloads cached."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        write_thirty_packages(folder / "thirty")
        write_four_packages(folder / "four")
        write_keras_project(folder / "keras")
        # This fills the cache of downloads.
        for project in ("four", "keras"):
            self._run(project, "upgrade")

    def run_round(self) -> dict[str, float]:
        """Return the seconds and the counts of each upgrade, and the seconds of one gate that is blocked."""
        figures = {}
        for project, (_, upgrade) in PROJECTS.items():
            figures[f"upgrade {project}"] = self._run(project, "upgrade")
            report = json.loads((self.folder / project / "reports/upgrade.json").read_text())
            if not any(hold["causes"] for hold in report["held"]) or report["problems"]:
                raise SystemExit(f"The upgrade of {project} held nothing back: {report['sentence']}")
            figures[f"upgrade {project} sets"] = report["evaluations"]
            figures[f"upgrade {project} checks"] = sum(len(hold["spot_checked"]) for hold in report["held"])
            figures[f"upgrade {project} gate"] = self._run(
                project, "gate", "--from", "requirements.txt", "--upgrade", upgrade
            )
        return figures

    def _run(self, project: str, *arguments: str) -> float:
        folder = self.folder / project
        cache = self.folder / "upgrade-cache"
        set_aside(self.folder, cache, folder / "reports")
        variables = {"REPRO_CACHE_DIR": str(cache)}
        return measure(REPRO, *arguments, *OPTIONS, folder=folder, variables=variables, exits=(0, 1)).seconds


def upgrade_rows(median: dict[str, float]) -> dict[str, str]:
    """Return the lines of the table for upgrades, by their headings."""
    rows = {}
    for project, (heading, _) in PROJECTS.items():
        name = f"upgrade {project}"
        sets = median[f"{name} sets"]
        rows[heading] = (
            f"{median[name]:.0f} s for {sets:.0f} sets, with {median[f'{name} checks']:.0f} "
            f"releases only spot-checked; one gate {median[f'{name} gate']:.0f} s"
        )
    return rows
