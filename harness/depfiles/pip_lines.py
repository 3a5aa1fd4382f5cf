"""pip's grammar, for requirements.txt and for every format that has lines or paths of that kind."""

import contextlib
import optparse
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.requirements import InvalidRequirement
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    canonicalize_name,
    parse_sdist_filename,
    parse_wheel_filename,
)

from harness.core.errors import UsageError
from harness.core.markers import pythons_where
from harness.core.text import shortened
from harness.depfiles.listing import Entry, Listing, Role, entry_of, lenient_requirement
from harness.depfiles.origin import Origin, absolute
from harness.depfiles.setting import Reach, Setting, Unapplied
from harness.resolve.package_files import in_subdirectory
from harness.resolve.settings import local_path
from harness.system.secrecy import expanded, redacted, restored

# In the pins that the gate saves: a file that has the credentials which they leave out.
CREDENTIALS = "# Credentials are those of "
# Also there: how the side's own tool chose among its indexes, and a pin that other tools get by its file.
STRATEGY, PINS_HEADING = "# Index strategy: ", re.compile(r"# The \w+ side, with Python ")
_PIN_BY_FILE = re.compile(r"(?m)^\S+ @ \S+  # (\S+==\S+)(?: from (\S+))?$")
_UNAPPLIED = {"prefer-binary": Reach.OPEN_AND_BUILT, "all-releases": Reach.OPEN, "only-final": Reach.OPEN}
_OF_A_BUILD = ("config-settings", "global-option", "install-option")


class _Options(optparse.OptionParser):
    """pip's grammar, which is optparse's: several on a line, and each cut short as far as it stays clear."""

    def __init__(self) -> None:
        super().__init__(add_help_option=False)
        valued = (
            "-r --requirement,-c --constraint,-e --editable,-i --index-url --pypi-url,--extra-index-url,"
            "-f --find-links,--trusted-host,--no-binary,--only-binary,--use-feature,--hash,"
            "-C --config-settings,--global-option,--install-option,--all-releases,--only-final"
        )
        for names in valued.split(","):
            self.add_option(*names.split(), action="append", default=[])
        for name in ("--no-index", "--pre", "--prefer-binary", "--require-hashes"):
            self.add_option(name, action="store_true")

    def error(self, msg: str) -> NoReturn:
        raise optparse.OptParseError(msg)


_LOCATION = re.compile(
    r"(?P<place>.*?)(?:\[(?P<extras>[\w.,\s-]*)\])?(?:\s*;\s+(?P<marker>.*)|\s+;(?P<tight>.*))?"
)
_HASH_IN_URL = re.compile(r"(?:^|&)(md5|sha\d+)=(\w+)")
_ARCHIVES = (".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz")


class RequirementsReader:
    """Local projects that it meets are added to `folders`, each with its extras."""

    def __init__(self, origin: Origin, listing: Listing, folders: list[tuple[Path, tuple[str, ...]]]) -> None:
        self._origin, self._listing = origin, listing
        self._read: set[tuple[Path, Role]] = set()
        self.folders = folders

    def read_file(self, path: Path, role: Role = "direct") -> None:
        if (path, role) in self._read:
            return
        self._read.add((path, role))
        text, listing = self._origin.text(path), self._listing
        header = "\n".join(line for line in text.split("\n")[:12] if line.startswith("#"))
        # A file of constraints that a setting names says nothing of how the side's own file was made.
        if len(self._read) == 1 and role != "constraint":
            listing.exported_by_uv = "uv export" in header
            if python := re.search(r"(?:with [Pp]ython |--python(?:-version)?[ =])(3\.\d+)", header):
                listing.python = f"=={python[1]}"
        listing.files.append(path)
        for name in re.findall(f"(?m)^{CREDENTIALS}(.+)", text):
            if self._origin.has(original := absolute(name, path.parent)):
                listing.files.append(original)
                text = restored(text, self._origin.text(original))
        listing.strategy = next(iter(re.findall(f"(?m)^{STRATEGY}(.+)", text)), listing.strategy)
        for pin, index in _PIN_BY_FILE.findall(text):
            source = Entry(pin.partition("==")[0], role="constraint", index=expanded(index, os.environ))
            listing.entries += [source] * bool(index)
        for number, line in logical_lines(_PIN_BY_FILE.sub(r"\1", text)):
            self.read_line(line, path, number, role)

    def read_line(self, line: str, path: Path, number: int, role: Role = "direct") -> None:
        line = expanded(line, os.environ)
        # As pip divides it: the options start at the first word with a dash.
        requirement, *rest = re.split(r"(?:^|\s)(?=-)", line, maxsplit=1)
        try:
            options, others = _Options().parse_args(_words(rest[0])) if rest else (None, [])
            takes_a_path = options and (
                options.editable + options.requirement + options.constraint + options.find_links
            )
            if others and not re.match(r"--?\w", rest[0]):
                raise ValueError(line)
            if others and (requirement or not takes_a_path):
                ignored = redacted(" ".join(others))
                self._listing.notes.append(f"Ignored, as pip does, since it follows an option: {ignored}")
            if requirement:
                count, hashes = len(self._listing.entries), tuple(options.hash if options else ())
                self._requirement(requirement.strip(), path, number, role)
                self._listing.hashed |= bool(hashes)
                for name in _OF_A_BUILD:
                    if value := options and getattr(options, name.replace("-", "_")):
                        self._listing.unapplied.append(Unapplied(Setting(name, value, path), Reach.BUILT))
                self._listing.entries[count:] = [
                    replace(entry, hashes=hashes or entry.hashes) for entry in self._listing.entries[count:]
                ]
            elif options:
                self._options(options, " ".join(others), path, number, role)
        except optparse.OptParseError as failure:
            name = re.findall(r"-[\w-]+", str(failure))[0]
            raise UsageError(
                f"{name} is not an option of a requirements file, or lacks its value", path, number
            ) from None
        except ValueError:
            remedy = 'Write it as pip takes it, such as "tensorflow==2.17.0".'
            raise UsageError(
                f"{shortened(redacted(line), 120)!r} is not a requirement. {remedy}", path, number
            ) from None

    def _options(self, options: optparse.Values, rest: str, path: Path, number: int, role: Role) -> None:
        """`rest` are the words that no option took, which go on a path that has spaces."""
        listing = self._listing
        for value in options.editable:
            self._requirement(f"{value} {rest}".strip(), path, number, role, editable=True)
        for value in (*options.requirement, *options.constraint):
            places = [absolute(name, path.parent) for name in (f"{value} {rest}".strip(), value)]
            if not (included := next(filter(self._origin.has, places), None)):
                remedy = "Save it beside this file." if "://" in value else "Fix its path."
                raise UsageError(f"there is no file {redacted(value)!r} to include. {remedy}", path, number)
            self.read_file(included, role if value in options.requirement else "constraint")
        listing.default_index = (options.index_url or [listing.default_index])[-1]
        listing.indexes += options.extra_index_url
        links = [f"{value} {rest}".strip() for value in options.find_links]
        listing.find_links += [one if "://" in one else absolute(one, path.parent).as_uri() for one in links]
        listing.insecure_hosts += options.trusted_host
        listing.no_index |= bool(options.no_index)
        listing.uv |= {"prerelease": "allow"} if options.pre else {}
        for key, values in (("no-binary", options.no_binary), ("only-binary", options.only_binary)):
            for value in values:
                listing.uv.setdefault("pip", {}).setdefault(key, []).extend(value.split(","))
        for name, reach in _UNAPPLIED.items():
            if value := getattr(options, name.replace("-", "_")):
                listing.unapplied.append(Unapplied(Setting(name, value, path), reach))

    def _requirement(self, text: str, path: Path, number: int, role: Role, editable: bool = False) -> None:
        entry = Entry("", role=role, path=path, line=number)
        with contextlib.suppress(InvalidRequirement):
            parsed = lenient_requirement(text)
            if parsed.url or not (editable or text.endswith(_ARCHIVES)):
                entry = entry_of(parsed, path, number, role)
                if not parsed.url:
                    self._listing.entries.append(entry)
                    return
        if entry.url is None:
            parts = _LOCATION.fullmatch(text)
            if not parts or not (
                editable or re.match(r"[\w+]+:|\.|[^\s=<>]*/", text) or parts["place"].endswith(_ARCHIVES)
            ):
                raise ValueError(text)
            extras = tuple(
                canonicalize_name(one.strip()) for one in (parts["extras"] or "").split(",") if one.strip()
            )
            pythons = pythons_where(parts["marker"] or parts["tight"] or "")
            entry = replace(entry, url=parts["place"].strip(), extras=extras, pythons=pythons)
        self.located(entry)

    def located(self, entry: Entry) -> None:
        """An entry with a URL or a path, perhaps without a name."""
        assert entry.url is not None
        assert entry.path
        url, listing = urlsplit(entry.url), self._listing
        egg = parse_qs(url.fragment).get("egg", [""])[0].split("[")[0]
        named, version = _archive(unquote(url.path.rpartition("/")[2]))
        guess = re.sub(
            r"\.git$", "", url.path.rpartition("@")[0].rpartition("/")[2] or url.path.rpartition("/")[2]
        )
        name = entry.name or egg or named
        entry = replace(entry, name=canonicalize_name(name or guess or "project"), unnamed=not name)
        if hashes := _HASH_IN_URL.findall(url.fragment):
            entry = replace(entry, hashes=tuple(map(":".join, hashes)))
        if url.scheme not in ("", "file"):
            listing.entries.append(entry)
            return
        # pip takes a path from where it is run, which is mostly the file's folder or this one.
        typed = (
            str(local_path(entry.url or "")) if url.scheme and url.path.startswith("/") else unquote(url.path)
        )
        assert entry.path
        places = [absolute(typed, folder) for folder in (entry.path.parent, Path.cwd())]
        for place in places:
            if place.is_file():
                folder = parse_qs(url.fragment).get("subdirectory", [""])[0]
                listing.entries.append(replace(entry, url=in_subdirectory(place.as_uri(), folder)))
                return
            if any(self._origin.has(place / file) for file in ("pyproject.toml", "setup.py", "setup.cfg")):
                self.folders += [(place, entry.extras)] if entry.pythons else []
                return
        if name:
            # conda's builds leave such paths in a freeze.
            listing.entries.append(
                replace(entry, url=None, specifier=f"=={version}" if version else "", hashes=())
            )
            listing.notes.append(f"Taken from the index, as its path is not on this machine: {entry.name}")
        else:
            listing.entries.append(replace(entry, url=places[0].as_uri()))


def _words(options: str) -> list[str]:
    """A backslash is Windows' own, and a space before `=` is a slip."""
    return shlex.split(re.sub(r"^(--?[\w-]+)(?:\s+=\s*|=\s+)", r"\1=", options).replace("\\", "\\\\"))


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, with continued lines joined, each under the number of its first line."""
    first, parts = 0, []
    # Files that were joined keep a BOM in the middle, and pasted ones a no-break space.
    lines = text.replace("\ufeff", "").replace("\N{NO-BREAK SPACE}", " ").split("\n")
    for number, line in enumerate([*lines, ""], 1):
        first = first or number
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := "".join(parts).strip():
                yield first, joined
            first, parts = 0, []


def _archive(filename: str) -> tuple[str, str]:
    with contextlib.suppress(InvalidWheelFilename, InvalidSdistFilename, ValueError):
        name, version, *_ = (parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename)(
            filename
        )
        # A forge names its archives by branch or tag, which says nothing of the package.
        return (name, str(version)) if not name[:1].isdigit() else ("", "")
    return "", ""
