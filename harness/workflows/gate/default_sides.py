"""The sides of a gate that was not told them: the repository's dependency file, and its last change."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.comparison.settings import Settings
from harness.core.errors import UsageError, shown
from harness.sides.pair import Pair
from harness.sides.sources import CODE_SUFFIXES
from harness.system.commit_files import changes_since, top_of_repository
from harness.system.git import checked_out_commit, commit_named, merge_base, object_named
from harness.system.source_files import repository_of
from harness.workflows.gate.dependency_file import dependency_file, included_by

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
# These decide what is installed too, if they lie beside the dependency file.
_SETTINGS_FILES = (".python-version", "pyproject.toml", "uv.toml")


def with_both_sides(settings: Settings, here: Path) -> tuple[Settings, list[str]]:
    """Return the settings with both sides named, and notes that say what was taken."""
    old = settings.from_
    new = settings.to
    notes = []
    if not old and not new:
        old = dependency_file(here)
        notes.append(f"The dependency file is {old}. --from names another.")
    if old and (new or settings.upgrade or settings.to_python):
        return settings.model_copy(update={"from_": old}), notes
    if old and old.startswith("git:"):
        new = old.split(":", 2)[-1]
    else:
        new = new or old or ""
        old = _History(here).before_the_last_change_of(new, settings.from_source)
    notes.append(f"It compares {new} with {old}.")
    return settings.model_copy(update={"from_": old, "to": new}), notes


def compared_with_itself(pair: Pair) -> list[str]:
    """Return a problem if the old side is read from the very commit and files that the new side has.

    That is what a CI job gets whose checkout lacks the change, and it shows nothing about an upgrade.
    """
    old = pair.old.declared
    new = pair.new.declared
    commit = old.origin.commit
    if commit is None or old.path != new.path:
        return []
    if commit != (new.origin.commit or checked_out_commit(pair.new.source.folder)):
        return []
    if any(map(old.origin.differs_from_disk, new.origin.contents)):
        return []
    return [
        f"Both sides are {shown(old.path)} as it is in commit {commit[:12]}, so there is no upgrade to "
        "judge. Check out the change, or name the commit before it with --from."
    ]


def upgraded_already(pair: Pair) -> list[str]:
    """Return a problem if the old code would run on packages that came into the team's file after it."""
    declared = pair.old.declared
    source = pair.old.source
    if declared.origin.commit or source.commit is None or declared.listing.kind == "env":
        return []
    top = top_of_repository(source.folder)
    files = [file for file in declared.listing.files if file.is_relative_to(top)]
    if not files or not changes_since(top, source.commit, files):
        return []
    return [
        f"Nothing moved, as {declared.typed} has the upgrade already. To compare with what you had, give "
        f"--from git:{source.name.removeprefix('git:')}:{declared.typed} in place of --from and --upgrade."
    ]


@dataclass(frozen=True)
class _History:
    """The git history of the repository that holds the folder `here`."""

    here: Path

    def before_the_last_change_of(self, name: str, from_source: str | None) -> str:
        """Return the side that has this file as it is in the last commit, or else on the default branch.

        If the file has not changed, that is the side before the last edit of the code.
        """
        if name.startswith(("env:", "git:")) or checked_out_commit(self.here) is None:
            if from_source:
                return name
            raise UsageError(
                f"there is no new side, or no commit to compare {name} with. "
                "Give --from with --to, --upgrade or --to-python."
            )
        path = Path(os.path.normpath(self.here / name))
        files = [path]
        for file in files:
            files += [included for included in included_by(file) if included not in files]
        settings_files = [path.with_name(beside) for beside in _SETTINGS_FILES]

        revisions = ["HEAD"] if self._has("HEAD", path) else []
        if branch := next((branch for branch in _DEFAULT_BRANCHES if self._has(branch, path)), None):
            revisions.append(self._where_it_branched(branch))
        # The settings count last, or an edit of pyproject.toml would hide the branch's change of the lock.
        for changed in (files, settings_files):
            for revision in revisions:
                if self._differ(changed, revision):
                    return f"git:{revision}:{name}"
        if from_source:
            return name
        if before_an_edit := next(filter(self._has_other_code, revisions), None):
            return f"git:{before_an_edit}:{name}"
        raise UsageError(
            f"there is no new side: {name} is as in the last commit and on the default branch. "
            "Give --to, --upgrade or --to-python."
        )

    def _where_it_branched(self, branch: str) -> str:
        """Return the branch, or the commit where this one left it if it has gone on since."""
        base = merge_base(self.here, "HEAD", branch)
        return base[:12] if base and base != commit_named(self.here, branch) else branch

    def _has_other_code(self, revision: str) -> bool:
        changes = changes_since(top_of_repository(self.here), revision)
        return any(change.path.suffix in CODE_SUFFIXES for change in changes)

    def _has(self, revision: str, path: Path) -> bool:
        if not path.is_relative_to(repository_of(self.here)):
            return False
        return object_named(self.here, f"{revision}:./{os.path.relpath(path, self.here)}") is not None

    def _differ(self, files: Sequence[Path], revision: str) -> bool:
        # git refuses the whole question if one of the files is outside the repository.
        inside = [file for file in files if file.is_relative_to(repository_of(self.here))]
        return bool(changes_since(top_of_repository(self.here), revision, inside))
