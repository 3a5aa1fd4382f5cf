"""Pages that are one file each, with nothing to fetch, in which other people's text stays text."""

import base64
import hashlib
from functools import cache
from pathlib import Path

from markupsafe import Markup

from harness.core.text import counted, printable
from harness.reporters.markup import web_address
from harness.reporters.wording import MARKS, when
from harness.system.supervisor import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).parent.with_name("templates")


def render(template: str, script: str | None = None, own_style: str | None = None, **values: object) -> str:
    """The page's policy lets only its own style and `script` take effect."""
    style = "".join((TEMPLATES / one).read_text(encoding="utf-8") for one in ("page.css", own_style) if one)
    code = (TEMPLATES / script).read_text(encoding="utf-8") if script else ""
    policy = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src {_hash(style)}"
    )
    policy += f"; script-src {_hash(code)}" if script else ""
    return (
        _templates()
        .get_template(template)
        .render(style=Markup(style), script=Markup(code), policy=policy, **values)
    )


@cache
def compile_ahead(template: str) -> None:
    for name in (template, "page.html.jinja"):
        _templates().get_template(name)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _templates() -> "jinja2.Environment":
    # Slow to import, and a run that is starting has no page yet.
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"when": when, "counted": counted, "web_address": web_address}
    templates.globals["marks"] = MARKS
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
