"""A patch that changes requirements in a team's files, and keeps every other byte."""

import difflib
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import shown
from harness.core.model import Need
from harness.depfiles.origin import Origin
from harness.formats.gate import COPIES, PATCH_NAME, PINS_NAMES, marked
from harness.sides.setup_script import without_unused_extras
from harness.system.files import encoding_of
from harness.system.secrecy import redacted

_BOUND = r"[=<>!~]=*\s*[\w.*+!-]+"
_SPECIFIER = rf"\(?{_BOUND}(?:,?\s*{_BOUND})*\)?"
_OTHER_NAMES = re.compile(
    r"""\b(?:keywords|name|packages|py_modules|provides)\s*=[ \t]*(?:\[[^\]]*\]|"[^"]*"|'[^']*')"""
    r"|^(?:keywords|packages|py_modules|provides)\s*=.*(?:\n[ \t]+\S.*)*",
    re.MULTILINE,
)
# A list in Python or TOML, whose texts may hold brackets.
_LIST = r"""[\[(](?:"[^"]*"|'[^']*'|#.*\n|[^\])"'#])*[\])]"""


@dataclass(frozen=True)
class Edit:
    """The requirement on this line becomes `need`, with these `hashes` in place of its own.

    `was` is the name on the line, where that changes too. `unused` are the extras and groups to leave alone.
    """

    path: Path
    line: int
    need: Need
    hashes: Sequence[str] = ()
    was: str | None = None
    unused: Collection[str] = ()


def patched(
    origin: Origin, edits: Sequence[Edit], added: Mapping[Path, Sequence[str]], out: Path
) -> tuple[list[list[str]], dict[str, bytes], dict[Path, bytes]]:
    """The commands, the files for --out, and what each file becomes. A UTF-16 one is copied, not patched."""
    patch, commands, files, results = "", [], {}, {}
    for path in dict.fromkeys([*added, *(edit.path for edit in edits)]):
        content = origin.content(path)
        # A patch has to match the BOM too.
        encoding = encoding_of(content).removesuffix("-sig")
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        before = _lines(content.decode(encoding, errors))
        after = _lines(
            _changed(before, [edit for edit in edits if edit.path == path], added.get(path, ()), path)
        )
        results[path] = "".join(after).encode(encoding, errors)
        # patch refuses a link.
        name = os.path.relpath(path.resolve())
        # Reports get passed around, so a password may be neither in a copy nor in a patch's context.
        private = redacted("".join(before)) != "".join(before)
        copied = after != before and (encoding != "utf-8" or name.startswith(".."))
        if copied and private:
            commands.append(["pip", "install", "-r", shown(out / PINS_NAMES["to"])])
        elif copied:
            copy = next(
                one for count in range(99) if (one := f"{COPIES}/{'_' * count}{path.name}") not in files
            )
            files[copy] = results[path]
            commands.append(["cp", shown(out / copy), name])
        elif after != before:
            tab = "\t" * (" " in name)
            hunks = difflib.unified_diff(
                before, after, f"a/{name}{tab}", f"b/{name}{tab}", n=0 if private else 3
            )
            patch += "".join(
                line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in hunks
            )
    if patch:
        files[PATCH_NAME] = marked(patch)
        commands.insert(0, ["patch", "-p1", "--binary", "-i", shown(out / PATCH_NAME)])
    return commands, files, results


def line_with(text: str, name: str, specifier: str, unused: Collection[str], is_a_script: bool) -> int | None:
    """Where a file that was not read as a list of requirements, such as setup.py, has this one."""
    bounds = set(specifier.split(",")) - {""}
    start, end = r"""(?:^\s*|['"]|_requires\s*=\s*)""", r"""\s*(?:[;'"#]|$)"""
    pattern = rf"{start}{_name_pattern(name)}\s*(?:\[[^\]]*\])?\s*({_SPECIFIER})?{end}"
    for number, line in enumerate(_without_other_names(text, unused, is_a_script).split("\n"), 1):
        for found in re.finditer(pattern, line, re.IGNORECASE):
            if set(re.sub(r"[()\s]", "", found[1] or "").split(",")) - {""} == bounds:
                return number
    return None


def _without_other_names(text: str, unused: Collection[str], is_a_script: bool = False) -> str:
    """Blank out the `unused` extras and groups, and the settings in which a name is no requirement."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", found[0])

    if is_a_script and (script := without_unused_extras(text, unused)):
        return _OTHER_NAMES.sub(blank, script)
    for name in map(_name_pattern, unused):
        in_code = rf"""(?<![\w.-])["']?{name}["']?\]?\s*[:=]\s*{_LIST}"""
        in_setup_cfg = rf"^{name}[ \t]*=(?![ \t]*[\[({{]).*(?:\n[ \t]+\S.*)*"
        text = re.sub(f"{in_code}|{in_setup_cfg}", blank, text, flags=re.IGNORECASE | re.MULTILINE)
    return _OTHER_NAMES.sub(blank, text)


def with_hashes(requirement: str, hashes: Sequence[str], end: str = "\n") -> str:
    return f" \\{end}    ".join([requirement, *(f"--hash={one}" for one in hashes)])


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _changed(before: Sequence[str], edits: Sequence[Edit], added: Sequence[str], path: Path) -> str:
    after, end = list(before), "\r\n" if before and before[0].endswith("\r\n") else "\n"
    for edit in (one for one in edits if one.line <= len(after)):
        at = last = edit.line - 1
        searched = after[at]
        if path.suffix == ".py":
            searched = _lines(_without_other_names("".join(after), edit.unused, is_a_script=True))[at]
        elif path.suffix == ".toml":
            searched = _without_other_names(searched, edit.unused)
        after[at] = _edited(after[at], searched, edit, quoted=path.suffix in (".py", ".toml"))
        if edit.hashes:
            while before[last].rstrip().endswith("\\") and last + 1 < len(before):
                last += 1
                after[last] = ""
            after[at] = with_hashes(re.split(r"\s*(?:--hash|\\|\r|\n)", after[at])[0], edit.hashes, end) + end
    text = "".join(after)
    if path.suffix in (".py", ".toml"):
        items = "".join(f'"{one}", ' for one in added)
        return re.sub(
            r"(?ms)(^\[project\].*?^dependencies|\binstall_requires)\s*=\s*\[",
            lambda found: found[0] + items,
            text,
            count=1,
        )
    return (
        text
        + end * bool(added and not text.endswith("\n"))
        + "".join(one.replace("\n", end) + end for one in added)
    )


def _edited(line: str, searched: str, edit: Edit, quoted: bool) -> str:
    """Return the line with the edit made. `searched` is the line with spaces where nothing may change.

    conda's `name=1.0=build` loses its build. A name of conda's own is found as the first word.
    """
    need, was = edit.need, edit.was
    extras = f"[{','.join(need.extras)}]" if need.extras else ""
    before_name = r"(?<=['\"])" if quoted else r"(?<![\w.-])"
    for start in (before_name + _name_pattern(was or need.name), r"^\W*(?:\S*::)?[\w.-]+"):
        pattern = rf"({start})(?:\s*\[[^\]]*\])?(?:\s*@ *file:\S+|[ \t]*{_SPECIFIER})?"
        if found := re.search(pattern, searched, re.IGNORECASE):
            named = line[: found.start(1)] + need.name if was else line[: found.end(1)]
            return named + extras + need.specifier + line[found.end() :]
    return line


def _name_pattern(name: str) -> str:
    return "[-_.]+".join(map(re.escape, name.split("-"))) + r"(?![\w.-])"
