"""Lets git read the repository that a job has checked out, and fetches the history that it lacks."""

import os
from collections.abc import Callable
from pathlib import Path

from harness.system.commit_files import changes_since, top_of_repository
from harness.system.files import real_path
from harness.system.git import GitError, commit_named, git, is_shallow, merge_base
from harness.system.source_files import repository_of

_ALL_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"
# git asks this only if the server wants a password. So the token is in no file and on no command line.
_TOKEN_HELPER = '!answer() { echo username=x-access-token; echo "password=$REPRO_ACTION_TOKEN"; }; answer'


def trust_the_checkout(here: Path, temporary: Path) -> None:
    """Let git read the job's checkout whoever owns it, in this process and in those that it starts.

    In a container, the checkout belongs to the runner's user. Many versions of git take `safe.directory`
    only from a global or system file. So this makes a global file that includes the user's own.
    """
    workspace = real_path(here / os.environ["GITHUB_WORKSPACE"])
    if not here.is_relative_to(workspace):
        return
    settings = [("include.path", str(path)) for path in _global_files(here)]
    for folder in (workspace, workspace / "*", repository_of(here)):
        if folder.is_relative_to(workspace):
            settings.append(("safe.directory", str(folder)))
    text = "".join(_setting_text(name, value) for name, value in settings)
    file = temporary / "repro-gitconfig"
    file.write_bytes(os.fsencode(text))
    os.environ["GIT_CONFIG_GLOBAL"] = str(file)


def _setting_text(name: str, value: str) -> str:
    """Return one setting as git's files spell it."""
    section, key = name.split(".")
    quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'[{section}]\n\t{key} = "{quoted}"\n'


def _global_files(here: Path) -> list[Path]:
    """Return the user's files of git settings, in the order in which git reads them."""
    if "GIT_CONFIG_GLOBAL" in os.environ:
        files = [here / os.environ["GIT_CONFIG_GLOBAL"]]
    else:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        files = [folder / "git/config", Path.home() / ".gitconfig"]
    return [file for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]


class Checkout:
    """The repository around a folder. A fetch that fails is only a warning, since it may not be needed."""

    def __init__(self, folder: Path, head: str, warn: Callable[[str], None]) -> None:
        self.head = head
        self._folder = folder
        self._warn = warn
        self._has_asked_for_branches = False

    def complete_history(self) -> None:
        """Fetch what a shallow checkout lacks. Both the base and the file's date are read from that."""
        if is_shallow(self._folder):
            self._has_asked_for_branches = True
            self._fetch("the history of this shallow checkout", "--unshallow", "origin", _ALL_BRANCHES)

    def branch(self, name: str) -> str | None:
        """Return the last commit of one of the server's branches."""
        reference = f"refs/remotes/origin/{name.removeprefix('refs/heads/')}"
        if not commit_named(self._folder, reference) and not self._has_asked_for_branches:
            self._has_asked_for_branches = True
            self._fetch("the branches", "origin", _ALL_BRANCHES)
        return commit_named(self._folder, reference)

    def commit(self, revision: str) -> str | None:
        """Return the commit with this name. One that is on no branch, or a tag, is fetched if need be."""
        commit = commit_named(self._folder, revision) or self.branch(revision.removeprefix("origin/"))
        if commit:
            return commit
        # To git, a name with a colon or a leading dash would say what to do, and not what to fetch.
        if ":" in revision or revision.startswith("-"):
            return None
        if self._fetch(revision, "origin", revision):
            return commit_named(self._folder, "FETCH_HEAD")
        return None

    def fetch_submodules_of(self, commit: str) -> None:
        """Fetch each submodule as this commit records it. A checkout has them only as HEAD does."""
        for change in changes_since(top_of_repository(self._folder), commit):
            if change.is_of_a_submodule and os.path.exists(change.path / ".git"):
                submodule = Checkout(change.path, change.committed_object, self._warn)
                if submodule.commit(change.committed_object):
                    submodule.fetch_submodules_of(change.committed_object)

    def parents(self) -> list[str]:
        """Return the parents of HEAD. Its own text names them even where the history is cut off."""
        text = git(self._folder, "cat-file", "commit", self.head).decode(errors="replace")
        header = text.partition("\n\n")[0].splitlines()
        return [line.removeprefix("parent ") for line in header if line.startswith("parent ")]

    def contains(self, commit: str) -> bool:
        """Return whether HEAD is this commit, or comes after it."""
        resolved = commit_named(self._folder, commit)
        return resolved is not None and self.fork_point(self.head, resolved) == resolved

    def fork_point(self, first: str, second: str | None) -> str | None:
        """Return the last commit that the two have in common, if that is known."""
        if second is None:
            return None
        return merge_base(self._folder, first, second)

    def _fetch(self, description: str, *arguments: str) -> bool:
        """Run `git fetch` with the job's token, and return whether it worked."""
        options = []
        server = os.environ.get("GITHUB_SERVER_URL")
        if server and os.environ.get("REPRO_ACTION_TOKEN"):
            # The empty value sets aside the user's helpers, which would store the token.
            for helper in ("", _TOKEN_HELPER):
                options += ["-c", f"credential.{server}.helper={helper}"]
        command = [*options, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *arguments]
        try:
            git(self._folder, *command, variables={"GIT_TERMINAL_PROMPT": "0"})
        except GitError as failure:
            self._warn(f"Could not fetch {description}. {failure}")
            return False
        return True
