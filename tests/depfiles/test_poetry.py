"""Poetry's tables in pyproject.toml, and poetry.lock."""

POETRY = """
[tool.poetry.dependencies]
python = "^3.9"
app-lib = {version = "^1.2", extras = ["fast"]}
numpy = [{version = "~1.21", python = "<3.10"}, {version = "1.26.4", python = ">=3.10"}]
plots = {version = "*", optional = true}
[tool.poetry.extras]
plot = ["plots"]
[tool.poetry.group.docs]
optional = true
dependencies = {sphinx = "*"}
"""


POETRY_LOCK = """
[[package]]
name = "App_Lib"
version = "1.4"
extras = {fast = ["speed (>=1)"], other = ["slow"]}
[package.dependencies]
colorama = {version = "*", markers = "sys_platform == 'win32'"}
speed = {version = ">=1", optional = true}
slow = {version = "*", optional = true}
[[package]]
name = "colorama"
version = "1"
[[package]]
name = "speed"
version = "2"
[[package]]
name = "slow"
version = "1"
[[package]]
name = "numpy"
version = "1.21.6"
[[package]]
name = "numpy"
version = "1.26.4"
[[package]]
name = "plots"
version = "3"
[[package]]
name = "sphinx"
version = "4"
[metadata]
lock-version = "2.0"
python-versions = "^3.9"
content-hash = "0"
"""


def test_poetry_with_and_without_its_lock(project, read):
    project.write("pyproject.toml", POETRY)
    project.write("poetry.lock", POETRY_LOCK)

    assert read("pyproject.toml").lines == ["app-lib[fast]>=1.2,<2.0", "numpy==1.26.4"]
    assert read("poetry.lock").lines == ["app-lib[fast]==1.4", "numpy==1.26.4", "speed==2"]
    assert read("poetry.lock", "3.9", extras=("plot",), groups=("docs",)).lines == [
        "app-lib[fast]==1.4",
        "numpy==1.21.6",
        "plots==3",
        "speed==2",
        "sphinx==4",
    ]


def test_an_old_poetry_lock_with_one_version_for_macos_and_one_for_the_rest(project, read):
    pyproject = """
        [tool.poetry.dependencies]
        top = '*'
        six = [
            {version = '2', markers = 'sys_platform == "darwin"'},
            {version = '1', markers = 'sys_platform != "darwin"'},
        ]
    """
    lock = """
        [[package]]
        name = 'top'
        version = '1'
        dependencies = {six = '>=1'}
        [[package]]
        name = 'six'
        version = '1'
        [[package]]
        name = 'six'
        version = '2'
        [metadata]
        content-hash = '0'
    """
    project.write("pyproject.toml", pyproject)
    project.write("poetry.lock", lock)

    assert read("poetry.lock").lines == ["six==1", "top==1"]
