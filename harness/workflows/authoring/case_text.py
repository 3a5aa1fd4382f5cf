"""Writes the text of a new case, and takes the old header off a user's script."""

import json
import math
import re
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.text import shortened
from harness.system.files import read_text
from harness.system.secrecy import redacted
from harness.workflows.authoring.adopting import Draft
from harness.workflows.authoring.origins import header_lines
from harness.workflows.authoring.pinning import CasePins

_HEADER = re.compile(r"^#[ \t]*///[ \t]*script[ \t]*\n(?:#.*\n)*?#[ \t]*///[ \t]*$\n?", re.MULTILINE | re.I)
_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w.:/])(?:/[^\s/]+)+/")
_ONLY_SEEN = "# Only what was seen. `repro bisect --write` widens it."


def body_of(path: Path) -> str:
    """Return the script without its header. Raise UsageError for a case or a notebook."""
    text = read_text(path)
    header = _HEADER.search(text)
    if header and "tool.repro" in header[0].lower():
        raise UsageError("is a case already. Copy it into repros/.", path)
    if path.suffix.lower() == ".ipynb":
        raise UsageError("is a notebook. Export it first: jupyter nbconvert --to script", path)
    return _HEADER.sub("", text).rstrip("\n") + "\n"


def with_another_body(case: str, body: str) -> str:
    """Return the header of the case's text, followed by this body."""
    header = _HEADER.search(case)
    assert header
    return header[0] + body


def case_text(draft: Draft, pins: CasePins) -> str:
    """Return the text of the case's file: the script, with a header for these pins."""
    lines = ["/// script", *_package_lines(draft, pins), "", *_repro_table(draft, pins), "///"]
    header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    shebang = ""
    if draft.body.startswith("#!"):
        shebang = draft.body[: draft.body.find("\n") + 1]
    code = draft.body.removeprefix(shebang)
    if code.startswith("#"):
        # Without a blank line, the comment would run on from the header.
        header += "\n"
    return shebang + header + code


def _package_lines(draft: Draft, pins: CasePins) -> list[str]:
    lines = [
        f'requires-python = "=={draft.active.python.minor}.*"',
        f"dependencies = {json.dumps([str(need) for need in pins.needs])}",
    ]
    uv_table = []
    if pins.as_of:
        uv_table.append(f'exclude-newer = "{pins.as_of}"')
    if pins.indexes:
        uv_table += header_lines(pins.indexes)
    if uv_table:
        lines += ["", "[tool.uv]", *uv_table]
    return lines


def _repro_table(draft: Draft, pins: CasePins) -> list[str]:
    title = shortened(_FOLDERS_OF_A_PATH.sub("", redacted(draft.title)), 100)
    imported_and_involved = [name for name in draft.imported if name in draft.involved]
    suspects = imported_and_involved or draft.imported or draft.raising
    lines = [
        "[tool.repro]",
        f"title = {json.dumps(title, ensure_ascii=False)}",
        '# source = "https://example.org/the-report"',
        f"signature = {draft.signature}",
        f"applies = {_inline_table(dict.fromkeys(suspects, '*'))}",
    ]
    if draft.affected:
        lines.append(draft.affected)
    else:
        relevant = {*suspects, *draft.involved, *draft.held}
        versions = {need.name: need.specifier for need in pins.needs if need.name in relevant}
        lines += [_ONLY_SEEN, f"affected = {_inline_table(versions)}"]
    gigabytes = max(1, math.ceil(1.25 * draft.ending.peak_memory / 2**30))
    lines += [r"# uses = ['\bSomeApi\b']", f"timeout = {_timeout(draft):g}", f'memory = "{gigabytes}G"']
    return lines


def _timeout(draft: Draft) -> float:
    """Return five times the script's time in whole minutes, and at least two. A hang keeps its limit."""
    if draft.ending.limit:
        return draft.timeout
    return max(120, 60 * math.ceil(draft.ending.seconds / 12))


def _inline_table(specifiers: dict[str, str]) -> str:
    if not specifiers:
        return "{}"
    pairs = ", ".join(f'{name} = "{specifier}"' for name, specifier in specifiers.items())
    return f"{{ {pairs} }}"
