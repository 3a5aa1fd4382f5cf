"""repro run"""

import shutil
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click

from harness.attempt import Executor
from harness.backends.choose import open_backend
from harness.cli.selection import select_cells, selection_options
from harness.errors import ExitCode, UsageError, shown
from harness.inputs.project import load_project
from harness.plan import Selection, names_stack
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, print_report, print_verdict
from harness.resolve.resolver import Resolver
from harness.results import CellResult, by_key
from harness.run import Run
from harness.storage import using_cache
from harness.store import Store, read_earlier
from harness.verdict import exit_code


@click.command("run", epilog="Example: repro run perreplica_conversion --stack reported")
@selection_options
@click.option(
    "--jobs", "-j", type=click.IntRange(1, 1024), metavar="N", help="Cells at once. Default: the CPUs."
)
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each script N times.")
@click.option("--reuse", is_flag=True, help="Take over the results in --out whose inputs are unchanged.")
@click.option("--failed", is_flag=True, help="Rerun what did not pass in --out, and reuse the rest.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Default: the project's reports/."
)
def command(
    selection: Selection,
    backend: str | None,
    matrix: Path | None,
    jobs: int | None,
    repeat: int,
    reuse: bool,
    failed: bool,
    out: Path | None,
) -> ExitCode:
    """Run cases on their stacks. Default: all of them."""
    project, console = load_project(matrix), make_console()
    folder = out.absolute() if out else project.root / "reports"
    progress = Progress(console)
    resolver = Resolver(project, progress)

    earlier = read_earlier(folder) if reuse or failed else []
    if failed and not earlier:
        raise UsageError("holds no results for --failed to go on from. Run without it first.", folder)
    backend = backend or (earlier[0].backend if failed else "local")
    cells = select_cells(project, resolver, selection, backend)
    if failed and selection == Selection():
        keys = {result.key for result in earlier} | {result.bug_key for result in earlier}
        cells = [cell for cell in cells if cell.key in keys]
    reusable = [result for result in earlier if result.ran and (result.status == "pass" or not failed)]

    store, interrupted = Store(folder, cells, backend, reusable), False
    progress.total = len(cells)
    for case in project.cases:
        if case.runners and not any(runner.name in case.runners for runner in project.runners):
            progress.notice(
                f"{case.name} has no cells: matrix.yaml has no runner {' or '.join(case.runners)}."
            )
    try:
        with using_cache(), progress.showing():
            chosen = open_backend(backend, project, resolver, progress, jobs)
            executor = Executor(project.facts, chosen.capacity, progress)
            Run(chosen, executor, store, progress.finished, by_key(reusable), repeat).perform(cells)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        results = store.close()

    idle = _idle_requests(selection, results.cells)
    code = ExitCode.INTERRUPTED if interrupted else exit_code([cell.status for cell in results.cells], idle)
    options = {"--matrix": matrix, "--out": out, "--backend": backend != "local" and backend}
    options["--repeat"] = repeat > 1 and str(repeat)
    given = [word for name, value in options.items() if value for word in (name, str(value))]
    print_report(console, results, folder, [*_program(), "run", *given])
    print_verdict(console, results, folder, code, idle)
    return code


def _idle_requests(selection: Selection, cells: Sequence[CellResult]) -> list[str]:
    ran = [cell for cell in cells if cell.ran]
    stacks = [name for name in selection.stacks if not any(names_stack(name, c.stack, c.group) for c in ran)]
    runners = [name for name in selection.runners if not any(fnmatchcase(c.runner, name) for c in ran)]
    return [*(f"--stack {name}" for name in stacks), *(f"--runner {name}" for name in runners)]


def _program() -> list[str]:
    """Under make or tox, `repro` is not on the user's PATH."""
    started = Path(sys.argv[0]).absolute()
    if started.name != "repro":
        return [sys.executable, "-m", "harness"]
    return ["repro"] if shutil.which("repro") == str(started) else [shown(started)]
