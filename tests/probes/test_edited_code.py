"""Each probe judges the new code on the new packages, against the old code on the old ones."""

import pytest

from tests.support.projects import PYTHON, commit
from tests.support.repositories import git

GATE = ["gate", "--from", "requirements.txt", "--upgrade", "lib==2", "--python", PYTHON]
slow = pytest.mark.slow


@pytest.fixture
def port(project, index):
    """Return a function that commits some files, edits them, and gates that. None deletes a file."""
    index.wheel("lib", "1", code="def old(): pass\ndef kept(): pass\ndef rare(): pass")
    index.wheel("lib", "2", code="def new(size=1): pass\ndef kept(): pass")
    project.write("requirements.txt", "lib==1\n")
    project.write(".gitignore", "reports\n")

    def gate(committed, edited, *options, command=GATE, untracked=()):
        for name, text in committed.items():
            project.write(name, text)
        commit(project.root, "2021-01-01")
        for name, text in edited.items():
            if text is None:
                (project.root / name).unlink()
            else:
                project.write(name, text)
        git(project.root, "add", "--all", "--", ".", *(f":!{name}" for name in untracked))
        return project.repro(*command, *options)

    return gate


def blocking(finished):
    return {finding["name"]: finding["used_at"] for finding in finished.gate["introduced"]}


def test_a_right_port_is_allowed_and_nothing_of_it_is_fixed_or_unknown(port):
    dead = {"dead.py": "import absent\nimport lib\nlib.never()\nprint(nothing)\n", "two.py": "print 'a'\n"}
    committed = {"app.py": "import lib\nfrom lib import old\nlib.rare()\n", **dead}
    edited = {
        "app.py": "import lib\nfrom lib import new\nlib.new(size=2)\n",
        "dead.py": "from absent import more\nimport lib as library\nlibrary.never()\nprint(nothing)\n",
        "test_app.py": "import pytest\ndef test_other_backend():\n    import other_backend\n",
        "backends.py": "import os\nif os.getenv('BACKEND') == 'other':\n    import other_backend\n",
        "two.py": None,
        "three.py": dead["two.py"],
    }

    finished = port(committed, edited, "--no-run")

    assert finished.code == 0, finished.output
    assert finished.gate["fixed"] == finished.gate["unknown"] == []
    assert finished.gate["uses"]["checked"] == 1


@slow
def test_what_an_edit_breaks_blocks_though_it_fails_on_both_sets_of_packages(port):
    committed = {
        "calls.py": "import lib\nlib.old()\n",
        "imports.py": "from lib import old\n",
        "dead.py": "import absent\n",
        "live.py": "import lib\n",
        "names.py": "import lib\nlib.kept()\n",
        "syntax.py": "x = 1\n",
        "demands.py": "import lib\n",
        "helper.py": "",
        "shop/__init__.py": "",
        "shop/tax.py": "",
        "shop/prices.py": "def price(): pass\n",
        "page.py": "import helper\nfrom shop import tax\nfrom shop.prices import price\n",
    }
    edited = {
        "calls.py": "import lib\nlib.neww()\nlib.new(length=1)\nimport compat\n",
        "compat.py": "import lib\nlib.misspelt()\n",
        "imports.py": "from lib import nwe\nimport not_listed\n",
        "live.py": "import lib\nimport absent\n",
        "names.py": "lib.kept()\n",
        "syntax.py": "x = (1\n",
        "demands.py": "import lib\nassert lib.VERSION == '3'\n",
        "helper.py": None,
        "shop/tax.py": None,
        "shop/prices.py": "def cost(): pass\n",
    }

    finished = port(committed, edited, "--no-run", untracked=["compat.py"])

    assert blocking(finished) == {
        "lib.neww": ["calls.py:2"],
        "lib.new": ["calls.py:3"],
        "lib.misspelt": ["compat.py:2"],
        "lib.nwe": ["imports.py:1"],
        "not_listed": ["imports.py:2"],
        "absent": ["live.py:2"],
        "names.py": ["names.py:1"],
        "syntax.py": ["syntax.py:1"],
        "demands.py": ["demands.py:2"],
        "helper": ["page.py:1"],
        "shop.tax": ["page.py:2"],
        "shop.prices.price": ["page.py:3"],
    }


@slow
def test_a_port_may_move_to_a_package_that_only_the_new_side_has(port, index):
    index.wheel("other", "1", code="def new(): pass")
    committed = {"app.py": "import lib\nlib.old()\n"}
    edited = {"app.py": "import other\nother.new()\n", "requirements.txt": "other==1\n"}
    command = ["gate", "--python", PYTHON]

    unrun = port(committed, edited, command=command)

    assert unrun.gate["unproved"] == ["other"]
    assert unrun.gate["introduced"] == unrun.gate["unknown"] == unrun.gate["fixed"] == []


@slow
def test_a_pin_that_the_port_no_longer_imports_may_break(port, project, index):
    index.wheel("addons", "1", code="from lib import old")
    project.write("requirements.txt", "lib==1\naddons==1\n")

    finished = port({"app.py": "import lib, addons\n"}, {"app.py": "import lib\n"})

    assert finished.code == 0, finished.output


@slow
@pytest.mark.parametrize(("call", "code"), [("new", 0), ("neww", 1)])
def test_a_check_that_only_the_new_source_has_is_judged_by_the_new_side(port, call, code):
    edited = {"verify.py": f"import lib\ngetattr(lib, {call!r} + '')()\nlib.kept()\n"}

    finished = port({"app.py": "import lib\n"}, edited, "--check", "python verify.py")

    assert finished.code == code, finished.output
    assert finished.gate["fixed"] == []


@slow
@pytest.mark.parametrize(
    "command",
    [["gate", "--python", PYTHON], ["gate", "--upgrade", "lib==1", "--python", PYTHON]],
    ids=["by default", "with a pin that stays"],
)
def test_an_edit_alone_is_judged(port, project, command):
    broken = port(
        {"app.py": "import lib\nlib.old()\n"}, {"app.py": "import lib\nlib.new()\n"}, command=command
    )
    assert blocking(broken) == {"lib.new": ["app.py:2"]}

    project.write("app.py", "import lib\nlib.kept()\n")
    mended = project.repro(*command)
    assert mended.code == 0, mended.output


@slow
def test_the_old_code_is_not_run_on_an_upgrade_that_is_in_the_file_already(port):
    edited = {"app.py": "import lib\nlib.new()\n", "requirements.txt": "lib==2\n"}

    finished = port({"app.py": "import lib\nlib.old()\n"}, edited)

    assert finished.code == 3
    assert "--from git:HEAD:requirements.txt" in finished.gate["problems"][0]


@slow
def test_a_known_bug_of_both_sides_blocks_once_an_edit_meets_it(port, project):
    project.case("in_kept", dependencies=["lib==1"], uses=["lib.kept"])

    meets_it = port({"app.py": "import lib\n"}, {"app.py": "import lib\nlib.kept()\n"}, "--no-run")
    assert meets_it.finding_names("introduced") == ["in_kept"]
    assert meets_it.gate["causes"][0]["edit"]

    commit(project.root, "2021-01-02")
    project.write("app.py", "import lib\n\nlib.kept()\n")
    met_it_before = project.repro(*GATE, "--no-run")
    assert met_it_before.finding_names("remaining") == ["in_kept"]


@slow
def test_each_side_builds_its_own_source(port, project):
    """The build copies the module, so a build that is used again would be the other side's."""
    backend = (
        "import zipfile\n"
        "METADATA = 'Metadata-Version: 2.1\\nName: shop\\nVersion: 1'\n"
        "def build_wheel(folder, *_, **__):\n"
        "    with zipfile.ZipFile(folder + '/shop-1-py3-none-any.whl', 'w') as wheel:\n"
        "        wheel.write('source.txt', 'shop.py')\n"
        "        wheel.writestr('shop-1.dist-info/METADATA', METADATA)\n"
        "        wheel.writestr('shop-1.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true')\n"
        "        wheel.writestr('shop-1.dist-info/RECORD', '')\n"
        "    return 'shop-1-py3-none-any.whl'\n"
        "build_editable = build_wheel\n"
    )
    settings = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    committed = {"pyproject.toml": settings, "backend.py": backend, "source.txt": "PRICE = 1\n"}
    check = "python -c 'import shop; assert shop.PRICE == 1'"

    finished = port(committed, {"source.txt": "PRICE = 2\n"}, "--check", check)

    assert finished.finding_names("introduced") == [check]
