"""A team that uses the small library in tests/probes/libraries, before and after its upgrade."""

import sys
import textwrap
from pathlib import Path

from tests.support.api import PlainSide, ask

LIBRARIES = Path(__file__).parents[1] / "probes/libraries"
FACTS = """
[api]
harmless = ["lib.Optimizer", "lib.Legacy", "lib.Checkpoint", "lib.Config", "lib.Estimator", "lib.Fatal"]
switches.LIB_MODE = {}
validators."lib.*" = { fit = "validate" }
"""


class ApiTeam:
    """A folder for the team's code, and a side for each release of the library."""

    def __init__(self, root):
        self.folder = root / "team"
        self.folder.mkdir()
        (self.folder / "packages.toml").write_text(FACTS)
        self.sides = [PlainSide(sys.executable, LIBRARIES / name, root) for name in ("old", "new")]

    def evaluate(self, files, **options):
        """Write the files, or one text as app.py, and return what the `api` probe finds."""
        if isinstance(files, str):
            files = {"app.py": files}
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return ask(self.folder, *self.sides, **options)


def places(evaluation, category="introduced"):
    """Return the places of all findings in one category."""
    findings = evaluation.findings_in(category)
    return sorted({place for finding in findings for place in finding.as_record().used_at})


def marked(mark="breaks"):
    """Return the places of the lines in the current folder that end in the comment `# mark`."""
    marked_places = []
    for path in Path().rglob("*.py"):
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if line.endswith(f"# {mark}"):
                marked_places.append(f"{path}:{number}")
    return sorted(marked_places)
