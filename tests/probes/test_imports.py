"""Every import is read, in its file's order, or the report names the file that was not."""

import json
from dataclasses import replace
from itertools import permutations

import pytest

from harness.analysis.imports.order import ImportGraph
from harness.analysis.imports.statements import Import, ImportUse
from harness.analysis.names.conditions import Branches
from harness.analysis.names.reading import read_uses
from harness.analysis.source.reading import read_source
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.error import printed_error
from harness.comparison.finding import Finding
from harness.formats.places import place_text, read_place
from harness.probes.imports.screening import first_processes
from harness.probes.imports.spreading import with_all_its_lines
from harness.probes.shared_kinds import IMPORT
from tests.support.projects import PYTHON, commit
from tests.support.workbench import FACTS

GATE = ["gate", "--from", "requirements.txt", "--upgrade", "lib==2", "--python", PYTHON]


def notebook(*cells, **more):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells], **more})


@pytest.fixture
def read(project, monkeypatch):
    """Return a function that writes files, and gives the first place of each import that would be tried."""
    monkeypatch.chdir(project.root)

    def imports(files):
        for name, text in files.items():
            project.write(name, text)
        graph = ImportGraph(read_source(project.root, ()), [project.root, project.root / "src"])
        sites = read_uses(graph).import_sites
        branches = Branches(PYTHON, follows_attempts=True)
        programs = graph.programs_without({key for key in sites if not sites[key].is_reached(branches)})
        uses = [step for program in programs for step in program if isinstance(step, ImportUse)]
        return {str(use.imported): place_text(use.location) for use in reversed(uses)}

    return imports


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.py", "if args.conversion:\n    import lib", "a.py:2"),
        ("a.py", "if needs_conversion(x) and hasattr(args, 'y'):\n    import lib", "a.py:2"),
        ("a.py", "args = docopt(version=__version__)\nif args['x']:\n    import lib", "a.py:3"),
        ("a.py", "if sys.version_info >= (3, 6):\n    import lib", "a.py:2"),
        ("a.ipynb", notebook("a = 1\rb = 2\rimport lib"), "a.ipynb, cell 1, line 3"),
        ("a.py", "if args.version == 2:\n    import lib", "a.py:2"),
        ("a.py", "if TYPE_CHECKING:\n    pass\nelse:\n    import lib", "a.py:4"),
        ("a.py", "if sys.platform != 'win32':\n    import lib", "a.py:2"),
        ("a.py", "match x:\n    case 1:\n        import lib", "a.py:3"),
        ("a.py", "lib = importlib.import_module('lib')", "a.py:1"),
        ("bin/train", "#!/usr/bin/env python3\nimport lib", "bin/train:2"),
        ("a.ipynb", notebook("x = !ls\ndef f():\n    import lib"), "a.ipynb, cell 1, line 3"),
        ("a.ipynb", notebook("", "\n!pip install a \\\n  b\nif 1:\n  import lib"), "a.ipynb, cell 2, line 5"),
        ("a.ipynb", notebook("    x = 1\n    import lib"), "a.ipynb, cell 1, line 2"),
        ("a.ipynb", notebook("%%time\nimport lib"), "a.ipynb, cell 1, line 2"),
        ("a.ipynb", notebook("pip install a\nawait f()\nimport lib"), "a.ipynb, cell 1, line 3"),
        (
            "a.ipynb",
            json.dumps(
                {
                    "nbformat": 3,
                    "metadata": {},
                    "worksheets": [
                        {"cells": [{"cell_type": "code", "input": ["x = 1\n", "import lib"], "outputs": []}]}
                    ],
                }
            ),
            "a.ipynb, cell 1, line 2",
        ),
    ],
)
def test_an_import_is_read_with_its_place(read, name, text, place):
    assert read({name: text}) == {"lib": place}


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "if TYPE_CHECKING:\n    import lib"},
        {"a.py": "if sys.version_info[0] < 3:\n    import lib"},
        {"a.py": "OLD = other.__version__ < '2'\nif OLD:\n    import lib"},
        {"a.py": "if sys.platform.startswith('win'):\n    import lib"},
        {"a.py": "import lib", "lib.py": ""},
        {"pkg/__init__.py": "", "pkg/a.py": "import lib", "lib/__init__.py": ""},
        {"a.ipynb": notebook("%%bash\nimport lib")},
        {"a.ipynb": notebook("import lib", metadata={"kernelspec": {"language": "julia"}})},
        {"notes": "import lib"},
        {"setup.py": "import setuptools, lib"},
    ],
)
def test_what_imports_no_package_here_is_not_tried(read, files):
    assert read(files) == {}


@pytest.mark.parametrize(
    "files",
    [
        {"pkg/__init__.py": "", "pkg/lib.py": "", "pkg/a.py": "import lib"},
        {"lib/notes.py": "", "a.py": "import lib"},
        {"app/lib.py": "", "app/main.py": "import lib", "run.py": "import app.main"},
        {"examples/lib.py": "import lib"},
        {"src/lib/__init__.py": "", "src/a.py": "import lib", "main.py": "import src.a"},
    ],
)
def test_a_file_of_the_same_name_that_python_would_not_find_hides_no_package(read, files):
    assert "lib" in read(files)


def test_a_tracked_file_is_read_though_gitignore_names_it(project, read):
    project.write("app/lib/tracked.py", "import one")
    commit(project.root, "2024-01-01")

    assert list(read({".gitignore": "lib/", "app/lib/built.py": "import other"})) == ["one"]


def test_many_files_take_few_processes_that_have_every_pair_in_its_order():
    orders = list(permutations("abcde", 3))

    processes = first_processes([tuple(ImportUse(Import(name), "") for name in order) for order in orders])

    sequences = ["".join(step.module for step in process) for process in processes]
    assert len(processes) < len(orders) / 2
    assert set("abcde") <= set(sequences)
    for first, second, third in orders:
        assert any(0 <= text.find(first) < text.find(second) < text.find(third) for text in sequences)


@pytest.fixture
def team(project, index):
    """Return a project in which `addon` fails after version 2 of `lib`, unless LEGACY is set."""
    index.wheel("lib", "1", code="old = other = 1", requires=["dropped"])
    index.wheel("lib", "2", code="import os\nif os.environ.get('LEGACY'): old = 1")
    index.wheel("dropped", "1")
    index.wheel("addon", "1", code="import sys\nif 'lib' in sys.modules: sys.modules['lib'].old")
    project.write("requirements.txt", "lib==1\naddon==1")
    return project


@pytest.mark.parametrize("others", [0, 6])
@pytest.mark.slow
def test_a_files_modules_are_imported_in_its_order_also_through_its_own(team, others):
    for number in range(others):
        team.write(f"other{number}.py", f"import addon, absent{number}, lib")
    team.write("sound.py", "import addon, lib")
    team.write(
        "legacy.py", "import os\nos.environ['LEGACY'] = '1'\nimport helper, addon\nfrom lib import old"
    )
    team.write("helper.py", "import lib")
    assert team.repro(*GATE).code == 0
    team.write("main.py", "import helper\nimport addon")

    run = team.repro(*GATE)

    assert [(finding["name"], finding["used_at"]) for finding in run.gate["introduced"]] == [
        ("addon", ["main.py:2"])
    ]


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("try:\n from lib import old\nexcept Exception:\n if strict:\n  raise", ["lib.old"]),
        ("try:\n from lib import old\nexcept ImportError:\n raise\nexcept Exception:\n pass", ["lib.old"]),
        ("try:\n from lib import old\nexcept ModuleNotFoundError:\n pass", ["lib.old"]),
        ("import lib\ntry:\n import addon\nexcept ImportError:\n pass", ["addon"]),
        ("try:\n from lib import old\nexcept ImportError:\n from lib import other", ["lib.other"]),
        ("try:\n import lib\nexcept ImportError:\n from lib import other", []),
        (
            "try:\n import dropped\nexcept ImportError:\n dropped = None\n"
            "if dropped:\n from dropped import NAME",
            [],
        ),
        ("try:\n x = cache[0]\nexcept KeyError:\n from lib import old", ["lib.old"]),
        ("try:\n import dropped\nexcept Exception:\n try:\n  import lib\n except Exception:\n  raise", []),
        ("if sys.version_info < (3, 8):\n from lib import old\nelse:\n from lib import other", ["lib.other"]),
        ("with contextlib.suppress(ImportError):\n from lib import old", []),
    ],
)
@pytest.mark.slow
def test_a_guard_forgives_just_what_it_catches(team, text, broken):
    team.write("a.py", text)

    run = team.repro(*GATE)

    assert (run.finding_names("introduced"), run.finding_names("unknown")) == (broken, [])


@pytest.mark.slow
def test_each_sides_python_says_which_standard_modules_it_has(project, index):
    index.wheel("lib", "1")
    project.write("requirements.txt", "lib==1")
    project.write("a.py", "import os, lib, xdrlib, winreg\nfrom configparser import SafeConfigParser")

    run = project.repro("gate", "--from", "requirements.txt", "--python", "3.11", "--to-python", "3.13")

    assert (run.finding_names("introduced"), run.finding_names("unchanged")) == (
        ["xdrlib", "configparser.SafeConfigParser"],
        ["lib"],
    )


def test_an_ignored_link_does_not_hide_the_folder_that_it_leads_to(project, read):
    (project.root / "current").symlink_to("src")

    assert read({".gitignore": "current", "src/a.py": "import lib"}) == {"lib": "src/a.py:1"}


def test_an_import_that_was_not_tried_is_named_and_one_with_another_error_is_unknown(team, index):
    index.wheel("lib", "0.5", files={"settings.py": "raise RuntimeError('not configured')"})
    index.wheel("lib", "3", files={"settings.py": "import removed"})
    team.write("requirements.txt", "lib==0.5")
    team.write("a.py", "import lib, settings\nif lib.__version__ < '1':\n    from lib import old")

    run = team.repro("gate", "--from", "requirements.txt", "--upgrade", "lib==3", "--python", PYTHON)

    assert (run.code, run.finding_names("unknown")) == (3, ["settings"])
    assert "Imports behind a version check were not tried: a.py:3" in run.gate["notes"]


def test_a_broken_import_is_named_in_every_file_with_the_uses_that_need_it(project, monkeypatch):
    files = {
        "app.py": "import first, second, third\nfrom first import gone\nprint(gone)",
        "first.py": "from lib import gone, kept\nkept()\nclass Own(gone): ...\ndef f(gone): return gone()",
        "second.py": "import lib\nfrom lib import gone as short\n\nshort.method(1)",
        "third.py": "try: from lib import gone\nexcept ImportError: from lib import kept as gone\ngone()",
    }
    monkeypatch.chdir(project.root)
    for name, text in files.items():
        project.write(name, text)
    code = SideCode(read_source(project.root, ()), [project.root], ReadingScope(()), FACTS.api)
    error = printed_error("ImportError: cannot import name 'gone' from 'lib'")
    finding = Finding(IMPORT, "lib.gone", "introduced", "passed", "failed", error=error)
    finding = replace(finding, locations=[read_place("first.py:1")])
    branches = Branches(PYTHON, follows_attempts=True)

    assert with_all_its_lines(finding, code, branches).as_record().used_at == [
        *("first.py:1", "second.py:2"),
        *("app.py:2", "app.py:3", "first.py:3", "second.py:4"),
    ]
    # What fails inside the library is not mended at the uses.
    inside = replace(finding, error=printed_error("ModuleNotFoundError: No module named 'other'"))
    assert with_all_its_lines(inside, code, branches) == inside
