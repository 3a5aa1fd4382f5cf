"""Reading lines in pip's syntax into a listing, for requirements.txt and every format that has such lines."""

import contextlib
import optparse
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError
from harness.core.markers import pythons_where
from harness.core.text import shortened
from harness.depfiles.listing import Entry, Listing, Role, entry_of, lenient_requirement
from harness.depfiles.origin import Origin, absolute, as_url
from harness.depfiles.pip_grammar import (
    ARCHIVE_SUFFIXES,
    archive_at,
    fragment_value,
    guess_name,
    hashes_in,
    parse_options,
    parse_unnamed,
)
from harness.depfiles.setting import Reach, Setting, UnappliedSetting
from harness.resolve.package_files import in_subdirectory
from harness.resolve.settings import path_of_file_url
from harness.system.secrecy import expand_variables, redacted, restore_credentials

# The pins that a gate saves open with this comment.
PINS_HEADING = re.compile(r"# The \w+ side, with Python ")
# In those pins, this comment names a file that has the credentials which they leave out.
CREDENTIALS_COMMENT = "# Credentials are those of "
# In those pins, this comment says how the side's own tool chose among its indexes.
STRATEGY_COMMENT = "# Index strategy: "
# In those pins, a release that other tools get by its file has its pin and its index in a comment.
_PIN_BY_FILE = re.compile(r"(?m)^\S+ @ \S+  # (\S+==\S+)(?: from (\S+))?$")

_HEADER_LENGTH = 12
_PYTHON_IN_HEADER = re.compile(r"(?:with [Pp]ython |--python(?:-version)?[ =])(3\.\d+)")
_UNAPPLIED_OPTIONS = {
    "prefer-binary": Reach.OPEN_AND_BUILT,
    "all-releases": Reach.OPEN,
    "only-final": Reach.OPEN,
}
_BUILD_OPTIONS = ("config-settings", "global-option", "install-option")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class LocalProject(NamedTuple):
    """One of the team's own projects that a file requires, and the extras that it asks of it."""

    folder: Path
    extras: tuple[str, ...]


class RequirementsReader:
    """A reader that adds lines in pip's syntax to a listing, and the folders that they name to a list."""

    def __init__(
        self, origin: Origin, here: Path, listing: Listing, local_projects: list[LocalProject]
    ) -> None:
        self._origin = origin
        self._here = here
        self._listing = listing
        self._local_projects = local_projects
        self._files_read: set[tuple[Path, Role]] = set()

    def read_file(self, path: Path, role: Role = "direct") -> None:
        """Read a file and those that it includes, each at most once in each role."""
        if (path, role) in self._files_read:
            return
        self._files_read.add((path, role))
        text = self._origin.text(path)
        # A file of constraints that a setting names says nothing of how the side's own file was made.
        if len(self._files_read) == 1 and role != "constraint":
            self._read_header(text)
        self._listing.files.append(path)
        text = self._read_comments_of_saved_pins(text, path)
        for number, line in logical_lines(text):
            self.read_line(line, path, number, role)

    def read_line(self, line: str, path: Path, number: int, role: Role = "direct") -> None:
        """Read one logical line, which has a requirement, options or both."""
        line = expand_variables(line, os.environ)
        try:
            self._add_line(line, path, number, role)
        except optparse.OptParseError as failure:
            option = re.findall(r"-[\w-]+", str(failure))[0]
            message = f"{option} is not an option of a requirements file, or lacks its value"
            raise UsageError(message, path, number) from None
        except ValueError:
            remedy = 'Write it as pip takes it, such as "tensorflow==2.17.0".'
            message = f"{shortened(redacted(line), 120)!r} is not a requirement. {remedy}"
            raise UsageError(message, path, number) from None

    def add_entry_with_url(self, entry: Entry) -> None:
        """Add an entry that has a URL or a path, and perhaps no name."""
        url = entry.url
        assert url is not None
        egg = fragment_value(url, "egg").split("[")[0]
        name = entry.name or egg or archive_at(url).name
        entry = replace(
            entry,
            name=canonicalize_name(name or guess_name(url)),
            unnamed=not name,
            hashes=hashes_in(url) or entry.hashes,
        )
        if urlsplit(url).scheme in ("", "file"):
            self._add_local_entry(entry, url)
        else:
            self._listing.entries.append(entry)

    def _read_header(self, text: str) -> None:
        """Note which tool wrote the file, and for which Python, if its first comments say so."""
        first_lines = text.split("\n")[:_HEADER_LENGTH]
        header = "\n".join(line for line in first_lines if line.startswith("#"))
        self._listing.exported_by_uv = "uv export" in header
        if match := _PYTHON_IN_HEADER.search(header):
            self._listing.python = f"=={match[1]}"

    def _read_comments_of_saved_pins(self, text: str, path: Path) -> str:
        """Apply the comments that a gate writes into its pins, and return the text that they stand for."""
        listing = self._listing
        for name in re.findall(f"(?m)^{CREDENTIALS_COMMENT}(.+)", text):
            original = absolute(name, path.parent)
            if self._origin.has_file(original):
                listing.files.append(original)
                text = restore_credentials(text, self._origin.text(original))
        if match := re.search(f"(?m)^{STRATEGY_COMMENT}(.+)", text):
            listing.strategy = match[1]
        for pin, index in _PIN_BY_FILE.findall(text):
            if index:
                name = pin.partition("==")[0]
                listing.entries.append(
                    Entry(name, role="constraint", index=expand_variables(index, os.environ))
                )
        return _PIN_BY_FILE.sub(r"\1", text)

    def _add_line(self, line: str, path: Path, number: int, role: Role) -> None:
        # As pip divides it: the options start at the first word with a dash.
        requirement, *option_texts = re.split(r"(?:^|\s)(?=-)", line, maxsplit=1)
        if not option_texts:
            if requirement:
                self._add_requirement(requirement.strip(), path, number, role)
            return
        options, stray_words = parse_options(option_texts[0])
        stray_text = " ".join(stray_words)
        takes_a_path = options.editable or options.requirement or options.constraint or options.find_links
        if stray_words and (requirement or not takes_a_path):
            ignored = redacted(stray_text)
            self._listing.notes.append(f"Ignored, as pip does, since it follows an option: {ignored}")
        if requirement:
            self._add_requirement_with_options(requirement.strip(), options, path, number, role)
        else:
            self._add_named_paths(options, stray_text, path, number, role)
            self._add_index_options(options)
            self._add_release_options(options, path)

    def _add_requirement_with_options(
        self, text: str, options: optparse.Values, path: Path, number: int, role: Role
    ) -> None:
        listing = self._listing
        first_new = len(listing.entries)
        self._add_requirement(text, path, number, role)
        if hashes := tuple(options.hash):
            listing.hashed = True
            listing.entries[first_new:] = [
                replace(entry, hashes=hashes) for entry in listing.entries[first_new:]
            ]
        for name in _BUILD_OPTIONS:
            self._note_if_given(options, name, path, Reach.BUILT)

    def _add_named_paths(
        self, options: optparse.Values, stray_text: str, path: Path, number: int, role: Role
    ) -> None:
        """Apply the options that take a path. The `stray_text` is the rest of a path that has spaces."""

        def with_the_rest(value: str) -> str:
            return f"{value} {stray_text}".strip()

        for value in options.editable:
            self._add_requirement(with_the_rest(value), path, number, role, editable=True)
        for value in (*options.requirement, *options.constraint):
            candidates = [absolute(name, path.parent) for name in (with_the_rest(value), value)]
            included = next(filter(self._origin.has_file, candidates), None)
            if included is None:
                remedy = "Save it beside this file." if "://" in value else "Fix its path."
                raise UsageError(f"there is no file {redacted(value)!r} to include. {remedy}", path, number)
            self.read_file(included, role if value in options.requirement else "constraint")
        for link in map(with_the_rest, options.find_links):
            self._listing.find_links.append(as_url(link, path.parent))

    def _add_index_options(self, options: optparse.Values) -> None:
        listing = self._listing
        if options.index_url:
            listing.default_index = options.index_url[-1]
        listing.indexes += options.extra_index_url
        listing.insecure_hosts += options.trusted_host
        if options.no_index:
            listing.no_index = True

    def _add_release_options(self, options: optparse.Values, path: Path) -> None:
        """Apply the options that say which releases and which kinds of file may be taken."""
        uv_settings = self._listing.uv_settings
        if options.pre:
            uv_settings["prerelease"] = "allow"
        for key, values in (("no-binary", options.no_binary), ("only-binary", options.only_binary)):
            for value in values:
                pip_table = uv_settings.setdefault("pip", {})
                pip_table.setdefault(key, []).extend(value.split(","))
        for name, reach in _UNAPPLIED_OPTIONS.items():
            self._note_if_given(options, name, path, reach)

    def _note_if_given(self, options: optparse.Values, name: str, path: Path, reach: Reach) -> None:
        if value := getattr(options, name.replace("-", "_")):
            self._listing.unapplied.append(UnappliedSetting(Setting(name, value, path), reach))

    def _add_requirement(
        self, text: str, path: Path, number: int, role: Role, *, editable: bool = False
    ) -> None:
        parsed = None
        with contextlib.suppress(InvalidRequirement):
            parsed = lenient_requirement(text)
        if parsed and parsed.url:
            self.add_entry_with_url(entry_of(parsed, path, number, role))
        # `-e lib` and `lib.zip` are paths, though they would parse as names.
        elif parsed and not editable and not text.endswith(ARCHIVE_SUFFIXES):
            self._listing.entries.append(entry_of(parsed, path, number, role))
        else:
            place, extras, marker = parse_unnamed(text, editable=editable)
            pythons = pythons_where(marker)
            entry = Entry("", extras=extras, pythons=pythons, role=role, url=place, path=path, line=number)
            self.add_entry_with_url(entry)

    def _add_local_entry(self, entry: Entry, url: str) -> None:
        """Add an entry whose URL is on this machine: an archive, a project's folder, or a missing path."""
        assert entry.path
        listing = self._listing
        typed_path = _path_in(url)
        # pip takes a path from where it is run, which is mostly the file's folder or the command's.
        candidates = [absolute(typed_path, folder) for folder in (entry.path.parent, self._here)]
        for candidate in candidates:
            if candidate.is_file():
                archive_url = in_subdirectory(candidate.as_uri(), fragment_value(url, "subdirectory"))
                listing.entries.append(replace(entry, url=archive_url))
                return
            if any(self._origin.has_file(candidate / name) for name in _PROJECT_FILES):
                if entry.pythons:
                    self._local_projects.append(LocalProject(candidate, entry.extras))
                return
        if entry.unnamed:
            listing.entries.append(replace(entry, url=candidates[0].as_uri()))
            return
        # conda's builds leave such paths in a freeze.
        version = archive_at(url).version
        specifier = f"=={version}" if version else ""
        listing.entries.append(replace(entry, url=None, specifier=specifier, hashes=()))
        listing.notes.append(f"Taken from the index, as its path is not on this machine: {entry.name}")


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line, without its comment and with its continuations joined."""
    # Files that were joined keep a BOM in the middle, and pasted ones a no-break space.
    lines = text.replace("\ufeff", "").replace("\N{NO-BREAK SPACE}", " ").split("\n")
    first_number = 0
    parts: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        if not parts:
            first_number = number
        content = re.sub(r"(^|\s)#.*", "", line).rstrip()
        parts.append(content.removesuffix("\\"))
        if not content.endswith("\\"):
            if joined := "".join(parts).strip():
                yield first_number, joined
            parts = []


def _path_in(url: str) -> str:
    """Return the path that a `file:` URL or a bare path names. It may be relative."""
    parts = urlsplit(url)
    if parts.scheme and parts.path.startswith("/"):
        return str(path_of_file_url(url))
    return unquote(parts.path)
