"""Finding and reading a project: the folder that holds matrix.yaml."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from harness.core.conditions import RUNNER, Condition
from harness.core.errors import UsageError, suggestion
from harness.core.facts import Facts
from harness.core.model import Case, Runner, StackGroup
from harness.project.case import read_case
from harness.project.default_out import default_out
from harness.project.document import Document, KeyPath
from harness.project.matrix import read_matrix
from harness.project.package_facts import read_facts
from harness.system.source_files import repository_of

MATRIX = "matrix.yaml"
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the catalog inside the package; in a checkout it is the checkout.
CATALOG = _PACKAGE / "catalog" if (_PACKAGE / "catalog").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Project:
    """`borrowed` is the catalog used outside any project: nothing may be written into it."""

    matrix: Path
    cases: tuple[Case, ...]
    groups: tuple[StackGroup, ...]
    runners: tuple[Runner, ...]
    facts: Facts
    lock_folders: tuple[Path, ...]
    stacks_line: int
    borrowed: bool
    scripts: Mapping[str, Path]

    @property
    def root(self) -> Path:
        return Path.cwd() if self.borrowed else self.matrix.parent

    def out_folder(self, given: Path | None) -> Path:
        return given.absolute() if given else default_out(self.root)

    def runner(self, name: str | None) -> Runner:
        """By default `cpu`, or else the first."""
        runners = {runner.name: runner for runner in self.runners}
        if name and name not in runners:
            raise UsageError(f"no runner {name!r}. {suggestion(name, runners)}")
        return runners.get(name or "cpu", self.runners[0])


def load_project(
    given: Path | None = None, named: Collection[str] = (), for_gate: bool = False, for_lookup: bool = False
) -> Project:
    """`catalog: gate` adds the catalog `for_gate`, and else what is named. A look-up always has it."""
    found = given.absolute() if given else _find_matrix(for_gate or for_lookup)
    path = found or CATALOG / MATRIX
    facts = read_facts(path.parent)
    matrix = read_matrix(path, facts)
    scripts = _scripts(path.parent)
    whole = for_lookup or matrix.catalog is True or (for_gate and matrix.catalog == "gate")
    asked = [*named, *(one for group in matrix.groups for one in group.cases)] * (matrix.catalog == "gate")
    lent = {
        name: script
        for name, script in _scripts(CATALOG).items()
        if name not in scripts and (whole or any(fnmatchcase(name, one) for one in asked))
    }
    scripts |= lent
    cases = []
    for script in scripts.values():
        case, document = read_case(script, facts)
        _check_runner_names(case, document, matrix.runners)
        cases.append(case)
    _check_case_names(matrix.groups, list(scripts))
    roots = [path.parent, CATALOG] if matrix.catalog is True or lent else [path.parent]
    return Project(
        path,
        tuple(cases),
        matrix.groups,
        matrix.runners,
        facts,
        tuple(root / "images" for root in roots),
        matrix.stacks_line,
        not found or path.resolve().is_relative_to(_PACKAGE),
        scripts,
    )


def _scripts(root: Path) -> dict[str, Path]:
    return {script.stem: script for script in sorted((root / "repros").glob("[!_.]*.py"))}


def reports_folder() -> Path:
    """For commands that need no project."""
    return default_out(next(filter(_has_our_matrix, (Path.cwd(), *Path.cwd().parents)), Path.cwd()))


def _find_matrix(for_a_team: bool) -> Path | None:
    """A team's repository needs no project, and may lie below anybody's matrix.yaml or repros/."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if _has_our_matrix(folder) if for_a_team else (folder / MATRIX).exists():
            return folder / MATRIX
        nearby, has_cases = folder.is_relative_to(repository_of(here)), _has_cases(folder)
        ours = nearby and has_cases if for_a_team else has_cases or (nearby and (folder / "repros").is_dir())
        # Falling back to the catalog here would run other cases than the user's, and pass.
        if ours:
            remedy = "Rename matrix.yml." if (folder / "matrix.yml").exists() else "`stacks: {}` is enough."
            raise UsageError(f"has no {MATRIX} beside it. {remedy}", folder / "repros")
    return None


def _has_our_matrix(folder: Path) -> bool:
    return (folder / MATRIX).exists() and (_mentions(folder / MATRIX, b"stacks") or _has_cases(folder))


def _has_cases(folder: Path) -> bool:
    return any(_mentions(script, b"tool.repro") for script in _scripts(folder).values())


def _mentions(path: Path, word: bytes) -> bool:
    """In UTF-8 or UTF-16, and in any case."""
    try:
        return word in path.read_bytes().replace(b"\0", b"").lower()
    except OSError:
        return False


def _check_case_names(groups: tuple[StackGroup, ...], names: list[str]) -> None:
    """A misspelt case would leave its stacks with nothing to run."""
    for group in groups:
        for pattern in group.cases:
            if not any(fnmatchcase(name, pattern) for name in names):
                cause = f"stacks.{group.name}.cases: no case {pattern!r}. {suggestion(pattern, names)}"
                raise UsageError(cause, group.path, group.line)


def _check_runner_names(case: Case, document: Document, runners: tuple[Runner, ...]) -> None:
    """A misspelt runner would silently leave a case out, or make its bug unexpected."""
    known = ["cpu", "gpu", *(runner.name for runner in runners)]
    conditions: list[tuple[KeyPath, Condition]] = [(("applies",), case.applies)]
    conditions += [(("affected", index), one) for index, one in enumerate(case.affected)]
    conditions += [(("workarounds", one.name, "applies"), one.applies) for one in case.variants]
    conditions += [(("constraints", index, "when"), one.when) for index, one in enumerate(case.constraints)]
    named = [(keys, clause.wanted) for keys, one in conditions for clause in one if clause.name == RUNNER]
    for keys, name in [*named, *((("runners",), name) for name in case.runners or ())]:
        if name not in known:
            raise document.error(
                ("tool", "repro", *keys), f"unknown runner {name!r}. {suggestion(name, known)}"
            )
