"""Tests of the help, of `repro show`, of completion, and of the commands and links in the docs."""

import os
import re
import shlex
import subprocess
from importlib.metadata import version
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from harness.cli.main import COMMANDS, repro
from tests.support.projects import REPRO, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def parse_command(words):
    """Parse the words of a command, and raise on an option that it does not have."""
    context = click.Context(repro)
    command = repro.get_command(context, words[0])
    return command.make_parser(click.Context(command, context)).parse_args(words[1:])


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_that_parses(name):
    epilog = repro.get_command(click.Context(repro), name).epilog

    example = re.search(rf'Example.*\brepro ({name}\b(?:(?!\)").)*)', epilog)[1]
    assert parse_command(shlex.split(example))
    assert f"`repro {name}" in (ROOT / "docs/running.md").read_text()


def test_version(project):
    assert project.repro("--version").output.split()[-1] == version("repro-matrix")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("repro di", ["diagnose"]),
        ("repro run --reu", ["--reuse"]),
        ("repro run min", ["mine"]),
        ("repro show jin", ["jinja_soft_unicode"]),
        ("repro bisect mine --stack ''", ["prod", "reported"]),
        ("repro no-such-command x", []),
    ],
)
@pytest.mark.slow
def test_bash_completes(project, typed, offered):
    project.case("mine")
    project.matrix("stacks: {prod: {python: 3.11}}")
    press_tab = f"""
        eval "$(repro completion bash)"
        COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _repro_completion repro; echo "${{COMPREPLY[@]}}"
    """
    variables = project.variables | {"PATH": f"{Path(REPRO).parent}:{os.environ['PATH']}"}

    completed = subprocess.run(
        ["bash", "-c", press_tab], cwd=project.root, env=variables, capture_output=True, text=True
    )

    assert (completed.stdout.split(), completed.stderr) == (offered, "")


def test_show_prints_the_header_in_words(project):
    tables = '[tool.repro.workarounds.fix]\nsummary = "Fix it."\napplies = { python = "<3.12" }'
    affected = '[{ lib = "<2", python = ">=3.9" }, { lib = "3.1" }]'
    project.case("mine", dependencies=["lib==1"], date="2024-01-02", affected=affected, tables=tables)

    output = " ".join(project.repro("show", "mine").output.split())

    assert output.startswith("mine: A bug affected lib<2 and python>=3.9 or lib==3.1 ")
    assert "workarounds fix: Fix it. (Only with python<3.12.)" in output
    assert "lib==1, as of 2024-01-02" in output
    assert "script repros/mine.py" in output
    assert "Did you mean 'mine'?" in project.repro("show", "mein").output


def test_a_title_stays_text_on_the_page(project):
    project.case("mine", title='"<b>a | *b*</b> [c](d)"', source='"javascript:alert(1)"')

    page = MarkdownIt().enable("table").render(project.repro("show", "mine", "--markdown").output)

    assert "&lt;b&gt;a | *b*&lt;/b&gt; [c](d)." in page
    assert "<a " not in page


def test_the_catalog_page_is_current(project):
    page = project.repro("show", "--markdown", cwd=ROOT).output

    assert (ROOT / "docs/catalog.md").read_text() == page, "`make lock` writes it"


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_links_lead_somewhere_and_their_commands_parse(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert anchor in anchors_in(path), target
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"(?m)^repro (\w.*)", block):
            assert parse_command(shlex.split(line, comments=True))
