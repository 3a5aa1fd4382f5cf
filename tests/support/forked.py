"""Runs the real command in a fork of a process that has imported it, which saves a second each time."""

import atexit
import multiprocessing
import os
import sys
import tempfile

from harness.cli.main import COMMANDS, main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, *(f"harness.cli.{name}" for name in COMMANDS)])


def run_forked(arguments, folder, variables, timeout):
    """Run the command, and return its exit code and all that it printed."""
    with tempfile.NamedTemporaryFile("r") as output:
        process = _CONTEXT.Process(target=_run_main, args=(arguments, folder, variables, output.name))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"no end after {timeout} s: {output.read()}"
        finally:
            process.kill()
        return process.exitcode, output.read()


def _run_main(arguments, folder, variables, output_path):
    sys.argv = arguments
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in (1, 2):
        os.dup2(os.open(output_path, os.O_WRONLY | os.O_APPEND), stream)
    try:
        main()
    finally:
        # multiprocessing ends a fork without running the exit handlers.
        atexit._run_exitfuncs()
