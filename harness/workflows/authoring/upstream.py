"""Writes the text of an issue for a package's maintainers."""

import re

from harness.formats.bisect import BisectReport
from harness.system.secrecy import redacted
from harness.workflows.authoring.adopting import Draft

# So many of the output's last lines are quoted.
QUOTED_LINES = 12
_LOCAL_FOLDERS = re.compile(r"""/[^\s'"()]*/(?:(?:site|dist)-packages|script|lib/python[\d.]+)/""")


def issue_text(draft: Draft, blame: BisectReport | None) -> str:
    """Return Markdown with the script, its error and its versions, and without this machine's paths."""
    culprits = blame.culprits if blame else []
    title = _LOCAL_FOLDERS.sub("", draft.title)
    if culprits and culprits[0].bad:
        title = f"{culprits[0].package} {culprits[0].bad}: {title}"
    lines = [f"# {title}", ""]
    for culprit in culprits:
        good = _release_in_words(culprit.package, culprit.good)
        bad = _release_in_words(culprit.package, culprit.bad)
        lines += [f"This script works with {good}, and fails with {bad}.", ""]
    lines += _code_block("python", draft.body)
    if last_output := "".join(draft.lines[-QUOTED_LINES:]).strip("\n"):
        lines += ["Its output ends with:", "", *_code_block("text", _LOCAL_FOLDERS.sub("", last_output))]

    packages = draft.active.packages
    names = dict.fromkeys([*(culprit.package for culprit in culprits), *draft.imported, *draft.involved])
    versions = [f"Python {draft.active.interpreter.version}"]
    versions += [f"{name} {packages[name].version}" for name in names if name in packages]
    lines.append(f"Seen with {', '.join(versions)}.")
    return redacted("\n".join(lines))


def _release_in_words(package: str, version: str | None) -> str:
    return f"{package} {version}" if version else f"no {package}"


def _code_block(language: str, text: str) -> list[str]:
    """Return the lines of a block whose fence is longer than any run of backticks in the text."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return [fence + language, text.rstrip("\n"), fence, ""]
