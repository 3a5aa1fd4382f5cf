"""The tracer of the team's lines, which pauses while a library is imported."""

import json
import subprocess
import sys

import pytest

from harness import guest

START = """
import os, sys
sys.prefix = os.getcwd()
sys.path.insert(0, os.path.abspath("site-packages"))
import lines_run
lines_run.start(os.getcwd())
import program
"""
PROGRAM = """\
try:
    import library
except ImportError:
    pass
import sys
print(sys.library_was_traced)
def never_called():
    return 1
"""
ENDINGS_OF_THE_LIBRARY = {
    "it loads": "",
    "it fails": "raise ImportError",
    "it keeps its frame": "frame = sys._getframe()",
    "it loads the team's settings": "import settings",
}


@pytest.mark.parametrize("ending", ENDINGS_OF_THE_LIBRARY.values(), ids=ENDINGS_OF_THE_LIBRARY)
def test_a_library_loads_untraced_and_no_line_of_the_team_is_missed(tmp_path, ending):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "lines_run.py").write_bytes(guest.LINES_RUN.read_bytes())
    (packages / "library.py").write_text(
        f"import sys\nsys.library_was_traced = bool(sys.gettrace())\n{ending}"
    )
    (packages / "other.py").touch()
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "settings.py").write_text("import other\nsize = 1")
    wanted = {"program.py": [[6, 6], [8, 8]], "settings.py": [[2, 2]]}
    (tmp_path / "wanted-lines.json").write_text(json.dumps(wanted))

    completed = subprocess.run([sys.executable, "-c", START], cwd=tmp_path, capture_output=True, text=True)

    expected = [["program.py", 6]]
    if "settings" in ending:
        expected.insert(0, ["settings.py", 2])
    assert (completed.stdout, completed.stderr) == ("False\n", "")
    assert list(map(json.loads, (tmp_path / "lines-run").read_text().splitlines())) == expected
