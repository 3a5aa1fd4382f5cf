"""The pages' commands give the output that is shown below them.

Every shell block of the README and the tutorial runs, in order and in one shell, from a copy of this
checkout. On other pages, the blocks that name an example project run. With REPRO_REWRITE_DOCS=1, a stale
output is rewritten in its page.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.example_projects import write_example_project
from tests.docs.shown_output import matches, refreshed
from tests.support.projects import REPRO, ROOT, TIMEOUT

WALKTHROUGHS = [ROOT / "README.md", ROOT / "docs/tutorial.md"]
PAGES_WITH_EXAMPLES = [
    page for page in sorted(ROOT.glob("docs/*.md")) if "\n<!-- example: " in page.read_text()
]
SHELL_BLOCK = re.compile(
    r"(?:<!-- example: (?P<example>[\w-]+) -->\n)?"
    r"```sh\n(?P<commands>[^`]*)```\n"
    r"(?:\n```text\n(?P<shown>.*?)```\n)?",
    re.DOTALL,
)
INSTALLED_FILES = ["Makefile", "README.md", "matrix.yaml", "pyproject.toml", "pytest_repro.py"]
INSTALLED_FOLDERS = [".github", "harness", "images", "repros"]


@pytest.fixture
def variables(project, tmp_path, isolation):
    """Return the variables of a shell with an empty home folder, but this machine's settings and caches."""
    real_home = Path.home()
    defaults = {
        "XDG_CONFIG_HOME": str(real_home / ".config"),
        "XDG_CACHE_HOME": str(real_home / ".cache"),
        "XDG_DATA_HOME": str(real_home / ".local/share"),
    }
    (tmp_path / "home").mkdir()
    shell_variables = defaults | project.variables | {"HOME": str(tmp_path / "home"), "COLUMNS": "120"}
    for role in ("AUTHOR", "COMMITTER"):
        shell_variables |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
    # Under make, an inner make announces its folder. On GitHub, a gate adds annotations.
    for name in ("MAKELEVEL", "MAKEFLAGS", "GITHUB_ACTIONS"):
        shell_variables.pop(name, None)
    return shell_variables


def copy_checkout(folder):
    folder.mkdir()
    for name in INSTALLED_FILES:
        shutil.copy(ROOT / name, folder)
    for name in INSTALLED_FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))


def without_repro(variables):
    """Return these variables as on a machine that has Python, and has not installed repro-matrix."""
    folders = [folder for folder in variables["PATH"].split(os.pathsep) if not Path(folder, "repro").exists()]
    bare_variables = variables | {"PATH": os.pathsep.join([f"{sys.base_prefix}/bin", *folders])}
    bare_variables.pop("PYTHONPATH", None)
    return bare_variables


def run_blocks(blocks, start_folder, scratch, variables):
    """Run the blocks in one shell, and return the output of each."""
    script = []
    for number, block in enumerate(blocks):
        if block["example"]:
            example_folder = scratch / f"example-{number}"
            write_example_project(block["example"], example_folder)
            script.append(f"cd {shlex.quote(str(example_folder))}")
        log = shlex.quote(str(scratch / f"{number}.log"))
        script.append(f"{{\n{block['commands']}}} > {log} 2>&1")
        if block["shown"] is None:
            # No output will be compared, so only the exit code can show that these commands work.
            script.append(f"[ $? = 0 ] || {{ cat {log}; exit 1; }}")
    script.append("exit 0")
    subprocess.run(
        ["bash", "-c", "\n".join(script)],
        cwd=start_folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        timeout=TIMEOUT,
        check=True,
    )
    return [(scratch / f"{number}.log").read_text() for number in range(len(blocks))]


def check_outputs(page, blocks, outputs):
    """Fail if a block's shown output is stale, or rewrite it if that was asked for."""
    assert any(block["shown"] for block in blocks), "the page shows no output"
    complaints = []
    text = page.read_text()
    for block, output in zip(blocks, outputs, strict=True):
        shown = block["shown"]
        if shown is None or matches(shown, output):
            continue
        complaints.append(f"{block['commands']}\nThe page shows:\n{shown}\nThe output is:\n{output}")
        new_block = block[0].removesuffix(f"{shown}```\n") + f"{refreshed(shown, output)}```\n"
        text = text.replace(block[0], new_block)
    if os.environ.get("REPRO_REWRITE_DOCS") == "1":
        page.write_text(text)
    elif complaints:
        pytest.fail("\n".join([*complaints, "REPRO_REWRITE_DOCS=1 rewrites the page."]), pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.name)
def test_a_walkthrough_gives_the_output_shown(page, tmp_path, variables):
    text = page.read_text()
    blocks = list(SHELL_BLOCK.finditer(text))
    assert len(blocks) == text.count("```sh\n")
    assert len([block for block in blocks if block["shown"]]) == text.count("```text\n")
    copy_checkout(tmp_path / "checkout")

    outputs = run_blocks(blocks, tmp_path / "checkout", tmp_path, without_repro(variables))

    check_outputs(page, blocks, outputs)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_give_the_output_shown(page, tmp_path, variables):
    blocks = [block for block in SHELL_BLOCK.finditer(page.read_text()) if block["example"]]
    variables["PATH"] = os.pathsep.join([str(Path(REPRO).parent), variables["PATH"]])

    outputs = run_blocks(blocks, tmp_path, tmp_path, variables)

    check_outputs(page, blocks, outputs)
