"""The sides of a gate that was not told them: the repository's dependency file, and its last change."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.comparison.settings import Settings
from harness.core.errors import UsageError, shown
from harness.sides.pair import Pair
from harness.system.commit_files import changes_since, top_of_repository
from harness.system.git import checked_out_commit, git, merge_base, object_named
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
        old = _History(here).before_the_last_change_of(new)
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


@dataclass(frozen=True)
class _History:
    """The git history of the repository that holds the folder `here`."""

    here: Path

    def before_the_last_change_of(self, name: str) -> str:
        """Return the side that has this file as it is in the last commit, or else on the default branch."""
        if name.startswith(("env:", "git:")) or checked_out_commit(self.here) is None:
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
            revisions.append(self._where_it_branched(branch, [*files, *settings_files]))
        # The settings count last, or an edit of pyproject.toml would hide the branch's change of the lock.
        for changed in (files, settings_files):
            for revision in revisions:
                if self._differ(changed, revision):
                    return f"git:{revision}:{name}"
        raise UsageError(
            f"there is no new side: {name} is as in the last commit and on the default branch. "
            "Give --to, --upgrade or --to-python."
        )

    def _where_it_branched(self, branch: str, files: Sequence[Path]) -> str:
        """Return the branch, or the commit where this one left it if it has changed these files since."""
        base = (merge_base(self.here, "HEAD", branch) or "")[:12]
        return base if base and self._differ(files, base, branch) else branch

    def _has(self, revision: str, path: Path) -> bool:
        if not path.is_relative_to(repository_of(self.here)):
            return False
        return object_named(self.here, f"{revision}:./{os.path.relpath(path, self.here)}") is not None

    def _differ(self, files: Sequence[Path], *revisions: str) -> bool:
        # git refuses the whole question if one of the files is outside the repository.
        inside = [file for file in files if file.is_relative_to(repository_of(self.here))]
        if len(revisions) == 1:
            return bool(changes_since(top_of_repository(self.here), revisions[0], inside))
        names = [os.path.relpath(file, self.here) for file in inside]
        return bool(git(self.here, "--literal-pathspecs", "diff", "--name-only", *revisions, "--", *names))
