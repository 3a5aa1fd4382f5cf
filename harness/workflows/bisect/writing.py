"""The work of `repro bisect --write`: which case may be changed, and the edit to its file."""

from dataclasses import dataclass, replace
from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from harness.comparison.settings import Settings
from harness.core.errors import UsageError, shown
from harness.core.facts import Facts
from harness.core.model import BUG, Case
from harness.project.case import parse_case
from harness.project.case_editing import with_affected
from harness.project.loading import CATALOG, Project
from harness.system.files import decode, read_bytes, real_path
from harness.system.replacing import FileChange
from harness.workflows.bisect.merging import CannotMerge, Merge, clauses_of
from harness.workflows.bisect.naming import NamedSubject, script_path


@dataclass(frozen=True)
class OwnCase:
    """A case of the user's, with the `content` that its file had when the search began."""

    path: Path
    content: bytes
    case: Case
    facts: Facts

    def change_for(self, merge: Merge) -> FileChange:
        """Return the edit, after reading it back to see that it changes `affected` and nothing else."""
        refusal = CannotMerge("`affected` is written in a form that cannot be edited safely")
        try:
            content = with_affected(self.content, self.path, merge.conditions, self.facts)
            edited = parse_case(decode(content, self.path), self.path, self.facts)
        except (TOMLKitError, UsageError):
            raise refusal from None
        apart_from_affected = replace(edited, script=self.case.script, affected=self.case.affected)
        if apart_from_affected != self.case or list(map(clauses_of, edited.affected)) != merge.affected:
            raise refusal
        return FileChange(self.path, self.content, content)


def own_case(named: NamedSubject, settings: Settings, project: Project) -> OwnCase:
    """Return the case whose `affected` this search can update, or raise CannotMerge with the reason."""
    if not named.case:
        raise CannotMerge("only a case has an `affected`. `repro new` makes one of a script")
    unusual_options = {
        "--variant": named.variant != BUG,
        "--signature": named.signature,
        "--broken": named.broken,
        "--env": settings.env,
    }
    for option, is_given in unusual_options.items():
        if is_given:
            raise CannotMerge(f"with {option}, the search is not for the case's bug as `repro run` sees it")
    path = script_path(named.case, project)
    if _belongs_to_catalog(path, project):
        raise CannotMerge(
            f"{path.stem} is a case of the built-in catalog. To have your own, copy {shown(path)} "
            "into the repros/ folder beside your matrix.yaml"
        )
    content = read_bytes(path)
    return OwnCase(path, content, parse_case(decode(content, path), path, project.facts), project.facts)


def _belongs_to_catalog(path: Path, project: Project) -> bool:
    """Return whether a case is the catalog's. Such a case is the user's only in the catalog's checkout."""
    is_in_the_catalog = real_path(path).is_relative_to(CATALOG / "repros")
    return is_in_the_catalog and (project.borrowed or real_path(project.root) != CATALOG)
