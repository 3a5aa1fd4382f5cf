"""The syntax of a requirements file: its options, and the URLs and paths that it names."""

import optparse
import re
import shlex
from typing import NamedTuple, NoReturn
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz")

# Each option with its other spellings.
_OPTIONS_WITH_A_VALUE = (
    "-r --requirement",
    "-c --constraint",
    "-e --editable",
    "-i --index-url --pypi-url",
    "--extra-index-url",
    "-f --find-links",
    "--trusted-host",
    "--no-binary",
    "--only-binary",
    "--use-feature",
    "--hash",
    "-C --config-settings",
    "--global-option",
    "--install-option",
    "--all-releases",
    "--only-final",
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
_LOCATION = re.compile(
    r"(?P<place>.*?)(?:\[(?P<extras>[\w.,\s-]*)\])?(?:\s*;\s+(?P<marker>.*)|\s+;(?P<tight_marker>.*))?"
)
_STARTS_AS_A_URL_OR_PATH = re.compile(r"[\w+]+:|\.|[^\s=<>]*/")
_HASH_IN_URL = re.compile(r"(?:^|&)(md5|sha\d+)=(\w+)")


class UnnamedRequirement(NamedTuple):
    """A requirement that is a URL or a path, such as `./lib[fast]; python_version > "3.9"`."""

    place: str
    extras: tuple[str, ...]
    marker: str


class NameAndVersion(NamedTuple):
    """The package that an archive's file name stands for. Both fields are empty where it does not tell."""

    name: str = ""
    version: str = ""


class _PipOptionParser(optparse.OptionParser):
    """A parser that, like pip's, takes several options on a line and any clear abbreviation of one."""

    def __init__(self) -> None:
        super().__init__(add_help_option=False)
        for spellings in _OPTIONS_WITH_A_VALUE:
            self.add_option(*spellings.split(), action="append", default=[])
        for switch in _SWITCHES:
            self.add_option(switch, action="store_true")

    def error(self, msg: str) -> NoReturn:
        raise optparse.OptParseError(msg)


def parse_options(text: str) -> tuple[optparse.Values, list[str]]:
    """Return the options in the text, and the words that no option took."""
    # A space around `=` is a slip.
    repaired = re.sub(r"^(--?[\w-]+)(?:\s+=\s*|=\s+)", r"\1=", text)
    # A backslash belongs to a path of Windows, and escapes nothing.
    words = shlex.split(repaired.replace("\\", "\\\\"))
    options, stray_words = _PipOptionParser().parse_args(words)
    if stray_words and not re.match(r"--?\w", text):
        raise ValueError(text)
    return options, stray_words


def parse_unnamed(text: str, *, editable: bool) -> UnnamedRequirement:
    """Parse a requirement that is a URL or a path. Raise ValueError if it looks like neither."""
    match = _LOCATION.fullmatch(text)
    if not match:
        raise ValueError(text)
    if not (editable or _STARTS_AS_A_URL_OR_PATH.match(text) or match["place"].endswith(ARCHIVE_SUFFIXES)):
        raise ValueError(text)
    typed_extras = [extra.strip() for extra in (match["extras"] or "").split(",")]
    return UnnamedRequirement(
        place=match["place"].strip(),
        extras=tuple(canonicalize_name(extra) for extra in typed_extras if extra),
        marker=match["marker"] or match["tight_marker"] or "",
    )


def fragment_value(url: str, key: str) -> str:
    """Return what the URL has for a key such as `egg` after its `#`, or an empty text."""
    return parse_qs(urlsplit(url).fragment).get(key, [""])[0]


def hashes_in(url: str) -> tuple[str, ...]:
    """Return the hashes after the URL's `#`, each as `algorithm:digest`."""
    matches = _HASH_IN_URL.findall(urlsplit(url).fragment)
    return tuple(f"{algorithm}:{digest}" for algorithm, digest in matches)


def archive_at(url: str) -> NameAndVersion:
    """Return the package's name and version, if the URL ends in the name of a wheel or a source archive."""
    filename = unquote(urlsplit(url).path.rpartition("/")[2])
    try:
        if filename.endswith(".whl"):
            name, version, _, _ = parse_wheel_filename(filename)
        else:
            name, version = parse_sdist_filename(filename)
    except ValueError:
        return NameAndVersion()
    # A forge names its archives by branch or tag, which says nothing of the package.
    if name[:1].isdigit():
        return NameAndVersion()
    return NameAndVersion(name, str(version))


def guess_name(url: str) -> str:
    """Guess a package's name from the last part of its URL, without a revision and without `.git`."""
    path = urlsplit(url).path
    before_revision = path.rpartition("@")[0]
    last_part = before_revision.rpartition("/")[2] or path.rpartition("/")[2]
    return last_part.removesuffix(".git") or "project"
