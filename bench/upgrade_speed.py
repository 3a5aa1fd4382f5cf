"""How many evaluations and how much time `repro upgrade` takes.

python -m bench.upgrade_speed
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

from bench.gate_speed import PROJECT
from bench.measuring import REPRO, measure, scratch_folder

PACKAGES, RELEASES, LAST_GOOD = [f"package{number:02}" for number in range(30)], 5, 3
CULPRITS = ("package11", "package23")
# Keras 3 has no `legacy` optimizers.
KERAS_2_ONLY = "\n\ndef slower():\n    return keras.optimizers.legacy.Adam(0.001)\n"


def thirty_packages(folder: Path) -> Path:
    """Only a test shows that a culprit's value has changed, and no error names the package."""
    (folder / "wheels").mkdir(parents=True)
    for name in PACKAGES:
        for version in range(1, RELEASES + 1):
            with zipfile.ZipFile(folder / f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
                info = f"{name}-{version}.dist-info"
                wheel.writestr(f"{name}.py", f"VALUE = {int(name in CULPRITS and version > LAST_GOOD)}")
                wheel.writestr(
                    f"{info}/METADATA", f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
                )
                wheel.writestr(
                    f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
                )
                wheel.writestr(f"{info}/RECORD", "")
    (folder / "requirements.txt").write_text(
        "--find-links wheels\n" + "".join(f"{one}==1\n" for one in PACKAGES)
    )
    (folder / "tests").mkdir()
    tests = [
        f"def test_{at}():\n    value = __import__({name!r}).VALUE\n    assert value == 0, {at}\n"
        for at, name in enumerate(PACKAGES)
    ]
    (folder / "tests/test_values.py").write_text("".join(tests))
    return folder


def keras_project(folder: Path) -> Path:
    shutil.copytree(PROJECT, folder)
    with (folder / "churn.py").open("a") as source:
        source.write(KERAS_2_ONLY)
    return folder


def upgrade(folder: Path) -> str:
    """Only the downloads are cached."""
    cache = tempfile.mkdtemp(prefix="cache-", dir=folder.parent)
    command = [REPRO, "upgrade", "--python", "3.11", "--tests", "tests", "--jobs", "2"]
    done = measure(*command, folder=folder, variables={"REPRO_CACHE_DIR": cache}, exits=(0, 1))
    report = json.loads((folder / "reports/upgrade.json").read_text())
    held = ", ".join(f"{one['package']} {one['version']}" for one in report["held"])
    return f"{report['evaluations']} evaluations in {done.seconds:.0f} s; held: {held}"


def main() -> None:
    with scratch_folder() as scratch:
        print("30 packages, two culprits:", upgrade(thirty_packages(Path(scratch, "thirty"))), flush=True)
        keras = keras_project(Path(scratch, "keras"))
        upgrade(keras)
        print("A Keras 2 project:", upgrade(keras))


if __name__ == "__main__":
    main()
