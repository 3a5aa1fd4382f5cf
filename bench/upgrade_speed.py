"""Measures how many evaluations and how much time `repro upgrade` takes.

python -m bench.upgrade_speed
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

from bench.gate_speed import PROJECT
from bench.measuring import REPRO, measure, scratch_folder

PACKAGES = [f"package{number:02}" for number in range(30)]
RELEASE_COUNT = 5
LAST_GOOD_RELEASE = 3
CULPRITS = ("package11", "package23")
# Keras 3 has no `legacy` optimizers.
KERAS_2_ONLY = "\n\ndef slower():\n    return keras.optimizers.legacy.Adam(0.001)\n"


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
    (folder / "requirements.txt").write_text("--find-links wheels\n" + pins)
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


def measure_upgrade(folder: Path) -> str:
    """Run `repro upgrade` with nothing but the downloads cached, and describe what it took."""
    cache = tempfile.mkdtemp(prefix="cache-", dir=folder.parent)
    command = [REPRO, "upgrade", "--python", "3.11", "--tests", "tests", "--jobs", "2"]
    measurement = measure(*command, folder=folder, variables={"REPRO_CACHE_DIR": cache}, exits=(0, 1))
    report = json.loads((folder / "reports/upgrade.json").read_text())
    held = ", ".join(f"{hold['package']} {hold['version']}" for hold in report["held"])
    return f"{report['evaluations']} evaluations in {measurement.seconds:.0f} s; held: {held}"


def main() -> None:
    with scratch_folder() as scratch:
        print(
            "30 packages, two culprits:",
            measure_upgrade(write_thirty_packages(Path(scratch, "thirty"))),
            flush=True,
        )
        keras = write_keras_project(Path(scratch, "keras"))
        # The first run fills the cache of downloads.
        measure_upgrade(keras)
        print("A Keras 2 project:", measure_upgrade(keras))


if __name__ == "__main__":
    main()
