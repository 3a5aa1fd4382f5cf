"""Tests of `repro shell`."""

import os
import select
import subprocess
import sys

import pytest

from tests.support.projects import PYTHON, wait_until

pytestmark = pytest.mark.slow

IN_TERMINAL = [
    sys.executable,
    "-c",
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
]
WORKAROUND = '[tool.repro.workarounds.avoid]\nsummary = "Set it."\nenv = { AVOID = "yes" }'


def test_piped_commands_run_where_the_cell_would(project, backend):
    project.case("one", tables=WORKAROUND)
    commands_file = project.write("typed", 'python ../script/one.py; echo "[$AVOID|$SECRET]"; exit 7\n')

    with commands_file.open() as commands:
        run = project.repro(
            "shell", "one", "--variant", "avoid", "--backend", backend, stdin=commands, SECRET="x"
        )

    assert run.code == 7
    assert "KeyError: 'the bug'" in run.output
    assert "[yes|]" in run.output


def test_on_a_terminal_ctrl_c_ends_the_command_and_not_the_shell(project, backend):
    project.case("one")
    process = project.start("shell", "one", "--backend", backend, prefix=IN_TERMINAL, stdin=subprocess.PIPE)
    screen = bytearray()

    def type_after(prompt, keys):
        def shows_prompt():
            if select.select([process.stdout], [], [], 0)[0]:
                screen.extend(os.read(process.stdout.fileno(), 65536))
            return prompt in screen

        wait_until(shows_prompt, seconds=900)
        screen.clear()
        os.write(process.stdin.fileno(), keys)

    type_after(b"(repro) work$", b"python -c 'import time; print(6 * 111); time.sleep(600)'\n")
    type_after(b"666", b"\x03")
    type_after(b"(repro) work$", b"exit 5\n")

    process.wait(60)
    assert project.finish(process).code == 5


def test_it_needs_exactly_one_cell_that_applies(project):
    project.matrix(f"stacks: {{s: {{python: {PYTHON}, packages: {{lib: [1.0, 2.0]}}}}}}")
    project.case("one", applies='{ lib = ">=2" }')

    several = project.repro("shell", "one", "--stack", "s")
    skipped = project.repro("shell", "one", "--stack", "*1.0")

    assert (several.code, skipped.code) == (2, 3)
    assert "one on s-lib1.0; one on s-lib2.0" in several.output
    assert "needs lib>=2" in skipped.output
