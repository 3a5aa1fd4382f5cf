"""Times a gate that only reads a real TensorFlow repository, and one that reads 5,000 files.

make bench PARTS=reading
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from bench.measuring import REPRO, Measurement, index_for_tox, measure
from harness.core.errors import ExitCode

# TensorFlow's official models, whose wheel has the repository's 1,114 files.
MODELS = "tf-models-official==2.15.0"
MODELS_GATE = "--python 3.11 --from-date 2024-03-15 --to-date 2024-12-01 --upgrade tensorflow==2.17.0"
BROKEN_IMPORT = "tensorflow.estimator"
VERDICT = "Blocked:"
# The search for blame follows this line, and would take as long again.
SEARCH = "The reports are written."
# Real code, of which the first files by their paths are read.
MANY_FILES = [
    *("django==4.2.11", "django-allauth==0.61.1", "django-oscar==3.2.4", "wagtail==5.2.3"),
    *("celery==5.3.6", "scrapy==2.11.1", "keras==3.0.5", "keras-cv==0.8.2", MODELS),
]
MANY_FILES_GATE = "--python 3.11 --upgrade tabulate==0.9.0"
FILE_COUNT = 5000
PARSE_ALL = """\
import ast, pathlib
for path in pathlib.Path().rglob("*.py"):
    ast.parse(path.read_bytes())
"""


class ReadingBenchmark:
    """The code of some published packages, set up as two teams' repositories."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cache = folder / "cache"
        self._models = folder / "models"
        self._many_files = folder / "many-files"
        folder.mkdir(parents=True)
        self._write_models()
        self._write_many_files()
        # These install both sides.
        self.gate_models()
        self.gate_many_files()

    def run_round(self) -> dict[str, float]:
        """Return the figures of each kind of run, starting with the sides installed and no result kept."""
        shutil.rmtree(next(self._cache.glob("*/results")))
        models = self.gate_models()
        many_files = self.gate_many_files()
        with next(self._many_files.rglob("*.py")).open("a") as edited:
            edited.write("\nEDITED = True\n")
        return {
            "models": models.seconds_until(VERDICT),
            "models again": self.gate_models().seconds_until(VERDICT),
            "many files": many_files.seconds,
            "many files MB": many_files.megabytes,
            "many files edited": self.gate_many_files().seconds,
            "many files parsed": measure(sys.executable, "-c", PARSE_ALL, folder=self._many_files).seconds,
        }

    def gate_models(self) -> Measurement:
        measurement, report = self._gate(self._models, MODELS_GATE, exits=(ExitCode.INTERRUPTED,))
        if not any(finding["name"] == BROKEN_IMPORT for finding in json.loads(report)["introduced"]):
            raise SystemExit(f"{measurement.output}\nThe gate did not find that {BROKEN_IMPORT} is gone.")
        return measurement

    def gate_many_files(self) -> Measurement:
        measurement, _ = self._gate(self._many_files, MANY_FILES_GATE, exits=(0,))
        return measurement

    def _gate(self, team: Path, options: str, exits: tuple[int, ...]) -> tuple[Measurement, str]:
        """Run a gate that only reads, and return its measurement and its gate.json as of the verdict."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self.folder))
        command = [REPRO, "gate", "--from", "requirements.txt", "--no-run", f"--out={out}", *options.split()]
        variables = {"REPRO_CACHE_DIR": str(self._cache)}
        measurement = measure(*command, folder=team, variables=variables, exits=exits, interrupt_at=SEARCH)
        return measurement, (out / "gate.json").read_text()

    def _write_models(self) -> None:
        self._unpack([MODELS], self._models)
        (metadata,) = self._models.glob("*.dist-info/METADATA")
        lines = metadata.read_text().splitlines()
        needed = [line.split()[1] for line in lines if line.startswith("Requires-Dist:")]
        pinned = ["tensorflow==2.15.1" if name == "tensorflow" else name for name in needed]
        (self._models / "requirements.txt").write_text("\n".join(pinned))
        shutil.rmtree(metadata.parent)

    def _write_many_files(self) -> None:
        unpacked = self.folder / "unpacked"
        self._unpack(MANY_FILES, unpacked)
        files = sorted(unpacked.rglob("*.py"))[:FILE_COUNT]
        assert len(files) == FILE_COUNT, len(files)
        for file in files:
            copy = self._many_files / file.relative_to(unpacked)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (self._many_files / "requirements.txt").write_text("tabulate==0.8.10")

    def _unpack(self, packages: Sequence[str], target: Path) -> None:
        install = [find_uv_bin(), "pip", "install", "--no-deps", "--link-mode=copy", f"--target={target}"]
        measure(
            *install, f"--python={sys.executable}", *packages, folder=self.folder, variables=index_for_tox()
        )


def reading_rows(median: dict[str, float]) -> dict[str, str]:
    """Return the lines of the table for reading, by their headings."""
    return {
        "Only reading TensorFlow's models": (
            f"the verdict {median['models']:.1f} s after the installs; {median['models again']:.1f} s again"
        ),
        "A gate that reads 5,000 files": (
            f"{median['many files']:.1f} s and {median['many files MB']:.0f} MB; "
            f"{median['many files edited']:.1f} s after an edit; "
            f"ast.parse alone {median['many files parsed']:.1f} s"
        ),
    }
