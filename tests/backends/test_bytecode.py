"""Environments share compiled modules, and never run another release's."""

import base64
import hashlib
import json

import pytest

from tests.support.projects import FAILS, PYTHON, WITHOUT_NAMESPACES

pytestmark = pytest.mark.slow

# After this, an import fails unless Python accepts the bytecode that it finds.
WITHOUT_COMPILER = "import importlib.machinery\nimportlib.machinery.SourceFileLoader.source_to_code = None\n"
WAYS = {
    "linked": {},
    "copied by uv": {"UV_LINK_MODE": "copy"},
    "without isolation": {"prefix": WITHOUT_NAMESPACES},
}


@pytest.fixture(params=WAYS)
def way(request, isolation):
    """Give the options of a run, for each way in which an environment can get its files."""
    return WAYS[request.param]


def add_two_releases(project, index, **wheel):
    for version in ("1.1", "1.2"):
        index.wheel("lib", version, **wheel)
    project.matrix(f"stacks:\n  s: {{python: {PYTHON}, packages: {{lib: [1.1, 1.2]}}}}")


def printed_values(run):
    """Return the value that the script printed on each release."""
    logs = [run.log(stack=stack) for stack in ("s-lib1.1", "s-lib1.2")]
    lines = "\n".join(logs).splitlines()
    return [json.loads(line.removeprefix("SEEN ")) for line in lines if line.startswith("SEEN ")]


def printing(expression):
    """Return the end of a script, which prints an expression's value and then shows the bug."""
    return f"import json, os\nprint('SEEN', json.dumps({expression}))\n{FAILS}"


@pytest.mark.parametrize("wrong_record", [False, True])
def test_releases_that_differ_in_one_character_each_run_their_own_code(project, index, way, wrong_record):
    first = hashlib.sha256(b"VERSION = '1.1'\nNAME = 'lib'\n\n").digest()
    first_hash = "sha256=" + base64.urlsafe_b64encode(first).decode().rstrip("=")
    body = f"import lib\n{printing('lib.VERSION')}"
    if wrong_record:
        add_two_releases(project, index, digest=first_hash)
        project.case("one", body)
    else:
        add_two_releases(project, index, digest="")
        project.case("one", WITHOUT_COMPILER + body)

    assert project.repro("run", "--stack", "s-lib1.1", **way).code == 0

    assert printed_values(project.repro("run", "--stack", "s", **way)) == ["1.1", "1.2"]


def test_modules_that_a_release_leaves_unchanged_are_compiled_once(project, index, way):
    # There are enough modules for several workers.
    files = {f"parts/m{number}.py": f"def f(): return {number}" for number in range(100)}
    add_two_releases(project, index, files=files | {"parts/template.py": "{% no python %}"})
    body = f"""{WITHOUT_COMPILER}import marshal
parts = [importlib.import_module(f"parts.m{{number}}") for number in range(100)]
assert [part.f() for part in parts] == list(range(100))
assert all(part.f.__code__.co_filename == part.__file__ for part in parts)
compiled_as = [marshal.loads(open(part.__cached__, "rb").read()[16:]).co_filename for part in parts]
"""
    project.case("one", body + printing("compiled_as"))

    first, second = printed_values(project.repro("run", "--stack", "s", "--jobs", "2", **way))

    assert first == second


def test_environments_built_at_once_share_one_download_and_its_bytecode(project, index, isolation):
    add_two_releases(project, index, requires=["common"])
    index.wheel("common", "1")
    files = "[os.stat(path).st_ino for path in (common.__file__, common.__cached__)]"
    project.case("one", f"{WITHOUT_COMPILER}import common\n{printing(files)}")

    first, second = printed_values(project.repro("run", "--stack", "s"))

    assert first == second


def test_a_script_that_edits_a_copy_of_a_package_gets_its_edit(project, index, way):
    add_two_releases(project, index, files={"parts/__init__.py": "VALUE = 'old'"})
    body = """import importlib.util, pathlib, shutil, sys
shutil.copytree(importlib.util.find_spec("parts").submodule_search_locations[0], "parts")
pathlib.Path("parts/__init__.py").write_text("VALUE = 'edited'")
sys.path.insert(0, ".")
import parts
"""
    project.case("one", body + printing("parts.VALUE"))

    assert printed_values(project.repro("run", "--stack", "s", **way)) == ["edited", "edited"]
