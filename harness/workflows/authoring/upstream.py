"""The text of an issue for a package's maintainers. Pure."""

import re

from harness.formats.bisect import BisectReport
from harness.system.secrecy import redacted
from harness.workflows.authoring.adopting import Adopted

ENDING_LINES = 12
_FOLDERS = re.compile(r"""/[^\s'"()]*/(?:(?:site|dist)-packages|script|lib/python[\d.]+)/""")


def issue_text(draft: Adopted, blame: BisectReport | None) -> str:
    culprits = blame.culprits if blame else []
    packages = draft.active.packages
    named = dict.fromkeys([*(one.package for one in culprits), *draft.imported, *draft.involved])
    versions = [f"{name} {packages[name].version}" for name in named if name in packages]
    since = "".join(f"{one.package} {one.bad}: " for one in culprits[:1] if one.bad)
    lines = [f"# {since}{_FOLDERS.sub('', draft.title)}", ""]
    for one in culprits:
        good, bad = (f"{one.package} {it}" if it else f"no {one.package}" for it in (one.good, one.bad))
        lines += [f"This script works with {good}, and fails with {bad}.", ""]
    lines += _fenced("python", draft.body)
    if said := "".join(draft.lines[-ENDING_LINES:]).strip("\n"):
        lines += ["Its output ends with:", "", *_fenced("text", _FOLDERS.sub("", said))]
    return redacted(
        "\n".join(
            [*lines, f"Seen with {', '.join([f'Python {draft.active.interpreter.version}', *versions])}."]
        )
    )


def _fenced(language: str, text: str) -> list[str]:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return [fence + language, text.rstrip("\n"), fence, ""]
