"""repro check"""

from pathlib import Path

import click

from harness.analysis.exposure.team_code import judged_example
from harness.cli.selection import cases_argument, matrix_option
from harness.core.errors import ExitCode, shown
from harness.core.text import counted
from harness.core.use_rules import Certainty
from harness.project.cells import chosen_cases
from harness.project.loading import load_project
from harness.reporters.terminal import make_console, say

_WORDS = {Certainty.YES: "meets", Certainty.MAYBE: "may meet", Certainty.NO: "does not meet"}


@click.command("check", epilog="Example: repro check loss_dict_order")
@cases_argument
@matrix_option
def command(cases: tuple[str, ...], matrix: Path | None) -> ExitCode:
    """Check each case's `uses` against the examples in its header."""
    project, console = load_project(matrix, for_lookup=True), make_console()
    examples = [(case, one) for case in chosen_cases(project.cases, cases) for one in case.examples]
    wrong = 0
    for case, example in examples:
        if (found := judged_example(case, example, project.facts.api)) != example.expected:
            wrong += 1
            script, expected = shown(project.scripts[case.name]), _WORDS[example.expected]
            say(
                console,
                f"{script}: by `uses`, this code {_WORDS[found]} the bug. By `examples`, it {expected} it:",
            )
            say(console, "\n".join(f"    {line}" for line in example.code.split("\n")))
    if not examples:
        say(console, "Nothing was checked, as no case has examples.")
        return ExitCode.INCONCLUSIVE
    say(console, f"{counted(len(examples), 'example')} checked, {wrong} wrong.")
    return ExitCode.FAILED if wrong else ExitCode.OK
