"""A patch that changes requirements in a team's files, and keeps every other byte."""

import difflib
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.model import Need
from harness.core.paths import path_from
from harness.depfiles.origin import Origin
from harness.formats.gate import COPIES, PATCH_NAME, PINS_NAMES, marked
from harness.sides.setup_script import without_unused_extras
from harness.system.files import encoding_of
from harness.system.secrecy import redacted

_BOUND = r"[=<>!~]=*\s*[\w.*+!-]+"
_SPECIFIER = rf"\(?{_BOUND}(?:,?\s*{_BOUND})*\)?"
# The settings of setup.py, setup.cfg and pyproject.toml in which a package's name is no requirement.
_OTHER_NAMES = re.compile(
    r"""\b(?:keywords|name|packages|py_modules|provides)\s*=[ \t]*(?:\[[^\]]*\]|"[^"]*"|'[^']*')"""
    r"|^(?:keywords|packages|py_modules|provides)\s*=.*(?:\n[ \t]+\S.*)*",
    re.MULTILINE,
)
# A list in Python or TOML, whose texts may hold brackets.
_LIST = r"""[\[(](?:"[^"]*"|'[^']*'|#.*\n|[^\])"'#])*[\])]"""
_START_OF_DEPENDENCIES = re.compile(r"(?ms)(^\[project\].*?^dependencies|\binstall_requires)\s*=\s*\[")
# The files in which each requirement is in quotes.
_QUOTING_SUFFIXES = (".py", ".toml")


@dataclass(frozen=True)
class Edit:
    """A change of one line: its requirement becomes `need`, with these `hashes` in place of its own.

    `old_name` is the name on the line, where that changes too. `unused` are the extras and groups to leave
    alone.
    """

    path: Path
    line: int
    need: Need
    hashes: Sequence[str] = ()
    old_name: str | None = None
    unused: Collection[str] = ()


@dataclass
class RequirementsPatch:
    """The commands that change a team's files, and their effect."""

    commands: list[list[str]] = field(default_factory=list)
    # The files that the commands need in --out, by name.
    files: dict[str, bytes] = field(default_factory=dict)
    # What each of the team's files becomes.
    new_contents: dict[Path, bytes] = field(default_factory=dict)


def build_patch(
    origin: Origin, edits: Sequence[Edit], added: Mapping[Path, Sequence[str]], out: Path, here: Path
) -> RequirementsPatch:
    """Return the patch that makes these edits, and adds these requirements to each file.

    Its commands are typed in the folder `here`. A file that `patch` cannot change, as it is in UTF-16 or
    outside that folder, is copied instead.
    """
    patch = RequirementsPatch()
    diff = ""
    for path in dict.fromkeys([*added, *(edit.path for edit in edits)]):
        content = origin.content(path)
        # A patch has to match the BOM too.
        encoding = encoding_of(content).removesuffix("-sig")
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        before = content.decode(encoding, errors)
        after = _with_edits(before, [edit for edit in edits if edit.path == path], path)
        after = _with_added_requirements(after, added.get(path, ()), path, _line_ending(before))
        patch.new_contents[path] = after.encode(encoding, errors)
        if after == before:
            continue

        # patch refuses a link.
        name = os.path.relpath(path.resolve(), here)
        # Reports get passed around, so a password may be neither in a copy nor in a patch's context.
        has_secrets = redacted(before) != before
        if encoding == "utf-8" and not name.startswith(".."):
            diff += _unified_diff(before, after, name, context_lines=0 if has_secrets else 3)
        elif has_secrets:
            patch.commands.append(["pip", "install", "-r", path_from(here, out / PINS_NAMES["to"])])
        else:
            copy_name = _free_name_for_copy(path.name, patch.files)
            patch.files[copy_name] = patch.new_contents[path]
            patch.commands.append(["cp", path_from(here, out / copy_name), name])
    if diff:
        patch.files[PATCH_NAME] = marked(diff)
        patch.commands.insert(0, ["patch", "-p1", "--binary", "-i", path_from(here, out / PATCH_NAME)])
    return patch


def _unified_diff(before: str, after: str, name: str, context_lines: int) -> str:
    if " " in name:
        # The tab tells patch where the name ends.
        name += "\t"
    diff = ""
    for line in difflib.unified_diff(
        _lines(before), _lines(after), f"a/{name}", f"b/{name}", n=context_lines
    ):
        diff += line
        if not line.endswith("\n"):
            diff += "\n\\ No newline at end of file\n"
    return diff


def _free_name_for_copy(name: str, taken: Collection[str]) -> str:
    while f"{COPIES}/{name}" in taken:
        name = f"_{name}"
    return f"{COPIES}/{name}"


def find_requirement_line(
    text: str, name: str, specifier: str, unused: Collection[str], *, is_a_script: bool
) -> int | None:
    """Return the number of the line that has this requirement, in a file such as setup.py or setup.cfg."""
    start = r"""(?:^\s*|['"]|_requires\s*=\s*)"""
    end = r"""\s*(?:[;'"#]|$)"""
    pattern = rf"{start}{_name_pattern(name)}\s*(?:\[[^\]]*\])?\s*({_SPECIFIER})?{end}"
    searched = _without_other_names(text, unused, is_a_script=is_a_script)
    for number, line in enumerate(searched.split("\n"), 1):
        for match in re.finditer(pattern, line, re.IGNORECASE):
            written_specifier = re.sub(r"[()\s]", "", match[1] or "")
            if _bounds_of(written_specifier) == _bounds_of(specifier):
                return number
    return None


def _bounds_of(specifier: str) -> set[str]:
    return {bound for bound in specifier.split(",") if bound}


def _without_other_names(text: str, unused: Collection[str], *, is_a_script: bool = False) -> str:
    """Blank out the `unused` extras and groups, and the settings in which a name is no requirement."""

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0])

    if is_a_script and (script := without_unused_extras(text, unused)):
        return _OTHER_NAMES.sub(blank, script)
    for name in map(_name_pattern, unused):
        in_code = rf"""(?<![\w.-])["']?{name}["']?\]?\s*[:=]\s*{_LIST}"""
        in_setup_cfg = rf"^{name}[ \t]*=(?![ \t]*[\[({{]).*(?:\n[ \t]+\S.*)*"
        text = re.sub(f"{in_code}|{in_setup_cfg}", blank, text, flags=re.IGNORECASE | re.MULTILINE)
    return _OTHER_NAMES.sub(blank, text)


def with_hashes(requirement: str, hashes: Sequence[str], line_ending: str = "\n") -> str:
    """Return the requirement with each hash on a continuation line of its own, as pip-compile writes it."""
    options = [f"--hash={file_hash}" for file_hash in hashes]
    return f" \\{line_ending}    ".join([requirement, *options])


def _lines(text: str) -> list[str]:
    """Split the text after each line feed. `splitlines` would also split at form feeds and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _line_ending(text: str) -> str:
    """Return the ending of the text's first line, which new lines get too."""
    if re.match(r"[^\n]*\r\n", text):
        return "\r\n"
    return "\n"


def _with_edits(text: str, edits: Sequence[Edit], path: Path) -> str:
    old_lines = _lines(text)
    line_ending = _line_ending(text)
    lines = list(old_lines)
    for edit in edits:
        if edit.line > len(lines):
            continue
        index = edit.line - 1
        searched = lines[index]
        if path.suffix == ".py":
            searched = _lines(_without_other_names("".join(lines), edit.unused, is_a_script=True))[index]
        elif path.suffix == ".toml":
            searched = _without_other_names(searched, edit.unused)
        lines[index] = _edited_line(lines[index], searched, edit, quoted=path.suffix in _QUOTING_SUFFIXES)
        if edit.hashes:
            for continuation in _continuations_of(index, old_lines):
                lines[continuation] = ""
            requirement = re.split(r"\s*(?:--hash|\\|\r|\n)", lines[index])[0]
            lines[index] = with_hashes(requirement, edit.hashes, line_ending) + line_ending
    return "".join(lines)


def _continuations_of(index: int, lines: Sequence[str]) -> range:
    """Return the indexes of the lines that go on from this one, each after a backslash."""
    last = index
    while lines[last].rstrip().endswith("\\") and last + 1 < len(lines):
        last += 1
    return range(index + 1, last + 1)


def _with_added_requirements(text: str, added: Sequence[str], path: Path, line_ending: str) -> str:
    """Add requirements at the start of a project's list of dependencies, or at the end of a plain file."""
    if not added:
        return text
    if path.suffix in _QUOTING_SUFFIXES:
        entries = "".join(f'"{requirement}", ' for requirement in added)
        return _START_OF_DEPENDENCIES.sub(lambda match: match[0] + entries, text, count=1)
    if not text.endswith("\n"):
        text += line_ending
    for requirement in added:
        text += requirement.replace("\n", line_ending) + line_ending
    return text


def _edited_line(line: str, searched: str, edit: Edit, *, quoted: bool) -> str:
    """Return the line with the edit made. `searched` is the line with spaces where nothing may change.

    conda's `name=1.0=build` loses its build. A name of conda's own is found as the first word.
    """
    need = edit.need
    extras = f"[{','.join(need.extras)}]" if need.extras else ""
    before_name = r"(?<=['\"])" if quoted else r"(?<![\w.-])"
    by_name = before_name + _name_pattern(edit.old_name or need.name)
    first_word = r"^\W*(?:\S*::)?[\w.-]+"
    for name_pattern in (by_name, first_word):
        pattern = rf"({name_pattern})(?:\s*\[[^\]]*\])?(?:\s*@ *file:\S+|[ \t]*{_SPECIFIER})?"
        if match := re.search(pattern, searched, re.IGNORECASE):
            # A name that stays keeps the spelling that it has on the line.
            name = need.name if edit.old_name else line[match.start(1) : match.end(1)]
            return line[: match.start(1)] + name + extras + need.specifier + line[match.end() :]
    return line


def _name_pattern(name: str) -> str:
    """Return a regular expression for every spelling of a package's canonical name."""
    return "[-_.]+".join(map(re.escape, name.split("-"))) + r"(?![\w.-])"
