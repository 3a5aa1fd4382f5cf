"""A team with a pytest suite, across an upgrade of a real package that no case knows."""

from tests.support.projects import PYTHON

GATE = ["gate", "--from", "requirements.txt", "--upgrade", "idna==3.7", "--python", PYTHON]
GATE_WITH_TESTS = [*GATE, "--tests", "tests"]


def write_suite_team(project):
    """Write the team's files but for its tests, and return the project.

    Its tests can import `NEW` from `own`, which says whether they run on the new side.
    """
    project.write("requirements.txt", "idna==3.4\n")
    project.write("src/own/__init__.py", "import idna\nNEW = idna.__version__ != '3.4'\n")
    project.write("pytest.ini", "[pytest]\naddopts = -x\n")
    return project
