"""repro gate"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gate_options import as_settings, settings_options
from harness.cli.program import program
from harness.cli.selection import jobs_option, matrix_option, out_option
from harness.core.dates import now
from harness.core.errors import ExitCode, SetupError, shown
from harness.core.model import label
from harness.core.text import storable
from harness.formats.gate import EXIT_CODES, GateReport, marked
from harness.formats.results import CellResult
from harness.probes.settings import read_gate_settings
from harness.project.loading import load_project, reports_folder
from harness.reporters.gate import print_gate, write_gate_reports
from harness.reporters.gate_folder import SETUP_LOG, take_over, write_own
from harness.reporters.ownership import is_ours
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console
from harness.system.cache import using_cache
from harness.system.secrecy import redacted
from harness.workflows.gate.default_sides import with_both_sides
from harness.workflows.gate.verdict import concluded
from harness.workflows.gate.workflow import Gate, Typed
from harness.workflows.out_folder import claim, writable


class _GateCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--upgrade a b` is `--upgrade a --upgrade b`, and only what follows `--` is pytest's."""
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["pytest-args"], spelled = tuple(args[end + 1 :]), list[str]()
        for word in args[:end]:
            continues = spelled[-2:-1] == ["--upgrade"] and not word.startswith("-")
            spelled += ["--upgrade", word] if continues else [word]
        return super().parse_args(ctx, spelled)


@click.command(
    "gate",
    cls=_GateCommand,
    options_metavar="[OPTIONS] [-- PYTEST_ARGUMENT...]",
    epilog='Example: repro gate --from requirements.txt --upgrade "tensorflow==2.17.0" --tests tests/',
)
@settings_options()
@click.option("--reuse", is_flag=True, help="Keep the cases' results in --out whose inputs are unchanged.")
@jobs_option
@matrix_option
@out_option
@click.pass_context
def command(
    context: click.Context,
    /,
    reuse: bool,
    jobs: int | None,
    matrix: Path | None,
    out: Path | None,
    **given: Any,
) -> ExitCode:
    """Say whether an upgrade brings in known bugs, or breaks your imports, models, tests or checks."""
    console = make_console()
    folder = out.absolute() if out else matrix.absolute().parent / "reports" if matrix else reports_folder()
    options: dict[str, Any] = as_settings(given) | (
        {"pytest-args": list(rest)} if (rest := context.meta["pytest-args"]) else {}
    )
    with writable(folder):
        claim(folder)
        take_over(folder, [options.get("from"), options.get("to")])
    settings, taken = with_both_sides(read_gate_settings(options))
    project, progress = load_project(matrix, for_gate=True), Progress(make_console(stderr=True))

    for note in taken:
        progress.tell(note)
    asked = settings.to or " ".join(
        [*map(str, settings.upgrade), *([f"Python {settings.to_python}"] if settings.to_python else [])]
    )
    start = GateReport.model_validate(
        {
            "format": 1,
            "notes": taken,
            "started": now(),
            "from": {"side": settings.from_},
            "to": {"side": redacted(asked)},
        }
    )

    def finish(outcome: GateReport, problem: str | None) -> GateReport:
        problems = [problem, *outcome.problems] if problem else outcome.problems
        outcome = concluded(outcome.model_copy(update={"problems": problems}), settings.accept)
        outcome = GateReport.model_validate(storable(outcome.model_dump()))
        with writable(folder):
            write_gate_reports(folder, outcome)
        return outcome

    def tell(cell: CellResult) -> None:
        if cell.outcome != "skipped":
            progress.tell(f"{label(cell.key)}: {cell.outcome}{' (reused)' * cell.reused}")

    where = {"--matrix": matrix, "--out": out}
    given_here = [word for name, value in where.items() if value for word in (name, str(value))]
    typed = Typed([*program(), "bisect", *given_here], [*program(), "gate", *given_here], options)
    finish(start, "The gate did not finish.")
    claim(folder)
    gate, problem, code = Gate(settings, project, start, folder, progress, typed), None, None
    try:
        with using_cache(), progress.showing():
            gate.run(jobs, reuse, tell)
    except KeyboardInterrupt:
        problem, code = "The gate was interrupted.", ExitCode.INTERRUPTED
    except SetupError as failure:
        problem = redacted(str(failure))
        if failure.transcript and is_ours(folder / SETUP_LOG):
            write_own(folder, SETUP_LOG, marked(failure.transcript))
            problem += f"\nLog: {shown(folder / SETUP_LOG)}"
    outcome = finish(gate.outcome, problem)
    print_gate(console, outcome, folder)
    return code or EXIT_CODES[outcome.verdict]
