"""pixi's manifest without a lock."""

import pytest


@pytest.mark.parametrize(("name", "table"), [("pixi.toml", ""), ("pyproject.toml", "tool.pixi.")])
def test_pixis_tables(project, read, name, table):
    project.write(
        name,
        f"""
        [{table}dependencies]
        python = "3.10.*"
        numpy = {{version = ">=1.2,<2", channel = "conda-forge"}}
        openssl = "*"
        [{table}pypi-dependencies]
        a = "==1"
        b = {{version = "*", extras = ["x"]}}
        [{table}target.linux.pypi-dependencies]
        a = "==2"
        [{table}target.osx.dependencies]
        mac = "*"
        [{table}feature.testing.dependencies]
        pytest = "8.*"
        [{table}environments]
        test = ["testing"]
        """,
    )

    reading = read(name)

    assert reading.lines == ["a==2", "b[x]", "numpy<2,>=1.2"]
    assert reading.listing.python == "==3.10"
    assert "pytest==8.*" in read(name, groups=("test",)).lines
