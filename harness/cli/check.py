"""The `repro check` command."""

from pathlib import Path

import click

from harness.analysis.exposure.team_code import judge_example
from harness.cli.shared_options import cases_argument, matrix_option
from harness.core.errors import ExitCode, shown
from harness.core.text import counted
from harness.core.use_rules import Certainty
from harness.project.cells import chosen_cases
from harness.project.loading import load_project
from harness.reporters.terminal import make_console, say

_VERBS = {Certainty.YES: "meets", Certainty.MAYBE: "may meet", Certainty.NO: "does not meet"}


@click.command("check", epilog="Example: repro check loss_dict_order")
@cases_argument
@matrix_option
def command(cases: tuple[str, ...], matrix: Path | None) -> ExitCode:
    """Check each case's `uses` against the examples in its header."""
    project = load_project(matrix, here=Path.cwd(), for_lookup=True)
    console = make_console()
    examples = [(case, example) for case in chosen_cases(project.cases, cases) for example in case.examples]
    if not examples:
        say(console, "Nothing was checked, as no case has examples.")
        return ExitCode.INCONCLUSIVE
    wrong_count = 0
    for case, example in examples:
        certainty = judge_example(case, example, project.facts.api)
        if certainty == example.expected:
            continue
        wrong_count += 1
        script = shown(project.scripts[case.name])
        actual = _VERBS[certainty]
        expected = _VERBS[example.expected]
        say(console, f"{script}: by `uses`, this code {actual} the bug. By `examples`, it {expected} it:")
        say(console, "\n".join(f"    {line}" for line in example.code.split("\n")))
    say(console, f"{counted(len(examples), 'example')} checked, {wrong_count} wrong.")
    return ExitCode.FAILED if wrong_count else ExitCode.OK
