"""Finding and reading a project: the folder that holds matrix.yaml."""

from collections.abc import Collection, Iterator, Mapping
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
from harness.project.matrix import Matrix, read_matrix
from harness.project.package_facts import read_facts
from harness.system.source_files import repository_of

MATRIX = "matrix.yaml"
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the catalog inside the package; in a checkout it is the checkout.
CATALOG = _PACKAGE / "catalog" if (_PACKAGE / "catalog").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Project:
    """The cases, stack groups, runners and package facts of one matrix.yaml.

    A `borrowed` project is the catalog, used outside any project. Nothing may be written into it.
    """

    matrix: Path
    cases: tuple[Case, ...]
    groups: tuple[StackGroup, ...]
    runners: tuple[Runner, ...]
    facts: Facts
    lock_folders: tuple[Path, ...]
    stacks_line: int
    borrowed: bool
    scripts: Mapping[str, Path]
    # The folder in which the command was typed.
    here: Path

    @property
    def root(self) -> Path:
        """The folder below which commands write."""
        if self.borrowed:
            return self.here
        return self.matrix.parent

    def out_folder(self, given: Path | None) -> Path:
        """Return the folder for the reports: the one that was given, or else the default."""
        if given:
            return self.here / given
        return default_out(self.root)

    def runner(self, name: str | None) -> Runner:
        """Return the runner with this name. Without a name, return `cpu`, or else the first."""
        runners = {runner.name: runner for runner in self.runners}
        if name and name not in runners:
            raise UsageError(f"no runner {name!r}. {suggestion(name, runners)}")
        return runners.get(name or "cpu", self.runners[0])


def load_project(
    given: Path | None = None,
    named: Collection[str] = (),
    *,
    here: Path,
    for_gate: bool = False,
    for_lookup: bool = False,
) -> Project:
    """Read the project of the given matrix.yaml, or the one around the folder `here`, or else the catalog.

    A project with `catalog: gate` gets the whole catalog `for_gate`. Otherwise it gets those cases of it
    that are `named` here or by one of its stacks. With `for_lookup`, any project gets the whole catalog.
    """
    own_matrix = here / given if given else _find_matrix(here, for_a_team=for_gate or for_lookup)
    path = own_matrix or CATALOG / MATRIX
    facts = read_facts(path.parent)
    matrix = read_matrix(path, facts)

    scripts = _scripts(path.parent)
    patterns = _patterns_of_catalog_cases(matrix, named, for_gate=for_gate, for_lookup=for_lookup)
    catalog_scripts = {
        name: script
        for name, script in _scripts(CATALOG).items()
        if name not in scripts and any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    scripts |= catalog_scripts
    cases = []
    for script in scripts.values():
        case, document = read_case(script, facts)
        _check_runner_names(case, document, matrix.runners)
        cases.append(case)
    _check_case_names(matrix.groups, list(scripts))

    lock_folders = [path.parent / "images"]
    if matrix.catalog is True or catalog_scripts:
        lock_folders.append(CATALOG / "images")
    return Project(
        matrix=path,
        cases=tuple(cases),
        groups=matrix.groups,
        runners=matrix.runners,
        facts=facts,
        lock_folders=tuple(lock_folders),
        stacks_line=matrix.stacks_line,
        borrowed=not own_matrix or path.resolve().is_relative_to(_PACKAGE),
        scripts=scripts,
        here=here,
    )


def _patterns_of_catalog_cases(
    matrix: Matrix, named: Collection[str], *, for_gate: bool, for_lookup: bool
) -> list[str]:
    """Return the globs of the catalog's cases that the project gets beside its own."""
    if for_lookup or matrix.catalog is True:
        return ["*"]
    if matrix.catalog != "gate":
        return []
    if for_gate:
        return ["*"]
    patterns = list(named)
    for group in matrix.groups:
        patterns += group.cases
    return patterns


def _scripts(root: Path) -> dict[str, Path]:
    """Return the path of each case in a project's folder, by the case's name."""
    return {script.stem: script for script in sorted((root / "repros").glob("[!_.]*.py"))}


def reports_folder(here: Path) -> Path:
    """Return the default folder for reports without loading a project, for commands that need none."""
    for folder in (here, *here.parents):
        if _has_our_matrix(folder):
            return default_out(folder)
    return default_out(here)


def _find_matrix(here: Path, *, for_a_team: bool) -> Path | None:
    """Return the nearest matrix.yaml in this folder or above it, if there is one.

    A team's repository needs no project, and may lie below anybody's matrix.yaml or repros/. So `for_a_team`,
    only those count that are clearly this program's.
    """
    for folder in (here, *here.parents):
        has_matrix = _has_our_matrix(folder) if for_a_team else (folder / MATRIX).exists()
        if has_matrix:
            return folder / MATRIX
        is_in_repository = folder.is_relative_to(repository_of(here))
        if for_a_team:
            is_a_project = is_in_repository and _has_cases(folder)
        else:
            is_a_project = _has_cases(folder) or (is_in_repository and (folder / "repros").is_dir())
        # Falling back to the catalog here would run other cases than the user's, and pass.
        if is_a_project:
            remedy = "Rename matrix.yml." if (folder / "matrix.yml").exists() else "`stacks: {}` is enough."
            raise UsageError(f"has no {MATRIX} beside it. {remedy}", folder / "repros")
    return None


def _has_our_matrix(folder: Path) -> bool:
    """Return whether the folder has a matrix.yaml that is this program's, and not another tool's."""
    return (folder / MATRIX).exists() and (_mentions(folder / MATRIX, b"stacks") or _has_cases(folder))


def _has_cases(folder: Path) -> bool:
    return any(_mentions(script, b"tool.repro") for script in _scripts(folder).values())


def _mentions(path: Path, word: bytes) -> bool:
    """Return whether the file holds the word, in UTF-8 or UTF-16 and in any letter case."""
    try:
        return word in path.read_bytes().replace(b"\0", b"").lower()
    except OSError:
        return False


def _check_case_names(groups: tuple[StackGroup, ...], names: list[str]) -> None:
    """Refuse a misspelt case, which would leave its stacks with nothing to run."""
    for group in groups:
        for pattern in group.cases:
            if not any(fnmatchcase(name, pattern) for name in names):
                cause = f"stacks.{group.name}.cases: no case {pattern!r}. {suggestion(pattern, names)}"
                raise UsageError(cause, group.path, group.line)


def _check_runner_names(case: Case, document: Document, runners: tuple[Runner, ...]) -> None:
    """Refuse a misspelt runner, which would silently leave a case out, or make its bug unexpected."""
    known = ["cpu", "gpu", *(runner.name for runner in runners)]
    for keys, name in _runners_named_by(case):
        if name not in known:
            message = f"unknown runner {name!r}. {suggestion(name, known)}"
            raise document.error(("tool", "repro", *keys), message)


def _runners_named_by(case: Case) -> Iterator[tuple[KeyPath, str]]:
    """Yield each runner's name in a case's header, after its keys within [tool.repro]."""
    for keys, condition in _conditions_of(case):
        for clause in condition:
            if clause.name == RUNNER:
                yield keys, clause.wanted
    for name in case.runners or ():
        yield ("runners",), name


def _conditions_of(case: Case) -> Iterator[tuple[KeyPath, Condition]]:
    yield ("applies",), case.applies
    for index, condition in enumerate(case.affected):
        yield ("affected", index), condition
    for variant in case.variants:
        yield ("workarounds", variant.name, "applies"), variant.applies
    for index, constraint in enumerate(case.constraints):
        yield ("constraints", index, "when"), constraint.when
