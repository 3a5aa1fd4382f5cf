"""A project's own pyproject.toml or setup.py."""

import pytest

from harness.core.errors import UsageError


def test_a_setup_py_is_asked_in_a_copy(project, read):
    project.write(
        "own/setup.py",
        "from setuptools import setup\n"
        'setup(name="own", install_requires=["a==1"], extras_require={"x": ["b"]})',
    )
    project.write("r.txt", "-e ./own")

    assert read("r.txt").lines == ["a==1"]
    assert [path.name for path in (project.root / "own").iterdir()] == ["setup.py"]


def test_a_pyproject_with_extras_and_groups(project, read):
    project.write(
        "pyproject.toml",
        """
        [project]
        name = "own"
        requires-python = ">=3.10"
        dependencies = ["a~=1.2", "win; sys_platform == 'win32'"]
        optional-dependencies = {x = ["b"], all = ["own[x]"], y = ["never"]}
        [dependency-groups]
        dev = ["c"]
        docs = ["d", {include-group = "lint"}]
        lint = ["e"]
        """,
    )

    assert read("pyproject.toml").lines == ["a~=1.2", "c"]
    assert read("pyproject.toml", extras=("all",), groups=("docs",)).lines == [
        "a~=1.2",
        "b",
        "c",
        "d",
        "e",
    ]
    with pytest.raises(UsageError, match=r"has no group 'doc'\. Did you mean 'docs'"):
        read("pyproject.toml", groups=("doc",))


@pytest.mark.parametrize(
    "table",
    [
        '[project]\nname = "x"\ndependencies = ["a"]\n[tool.uv.sources]\na = SOURCE',
        "[tool.poetry.dependencies]\na = SOURCE",
        "[tool.pixi.pypi-dependencies]\na = SOURCE",
    ],
)
def test_an_archives_subdirectory_is_kept_in_each_tools_table(project, read, table):
    project.write(
        "pyproject.toml", table.replace("SOURCE", '{url = "https://example.org/a.zip", subdirectory = "py"}')
    )

    assert read("pyproject.toml").required.urls == ("a @ https://example.org/a.zip#subdirectory=py",)
