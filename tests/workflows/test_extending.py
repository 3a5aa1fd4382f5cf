"""The probe on the architecture page, added to a copy of the harness as that page says."""

import re
import shutil

from tests.support.projects import PYTHON, ROOT

IMPORTS = """
from dataclasses import dataclass
from typing import Annotated
from harness.probes.interface import Probe
from harness.comparison.rules import Observation
from harness.comparison.settings import Option, Settings
"""


def test_a_new_probe_is_one_file_and_its_entry_in_the_registry(project, index, tmp_path):
    copy = shutil.copytree(ROOT / "harness", tmp_path / "copy/harness")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)[1]
    (copy / "probes/lint.py").write_text(IMPORTS + example)
    registry = copy / "probes/registry.py"
    entry = "from harness.probes.lint import Lint\nPROBES += (Lint,)\n"
    registry.write_text(registry.read_text().replace("_OWN_SETTINGS = ", entry + "_OWN_SETTINGS = "))
    index.wheel("pyflakes", "1")
    index.wheel("pyflakes", "2", code="if __name__ == '__main__': raise SystemExit('undefined name')")
    project.write("requirements.txt", "pyflakes==1")
    arguments = ["gate", "--upgrade", "pyflakes==2", "--python", PYTHON, "--matrix", "matrix.yaml", "--lint"]

    run = project.repro(*arguments, PYTHONPATH=str(copy.parent))

    assert (run.code, run.gate["sentence"]) == (1, "Blocked: the upgrade breaks 1 lint.")
    for report in ("summary.md", "junit.xml", "index.html"):
        assert "undefined name" in (run.out / report).read_text()
