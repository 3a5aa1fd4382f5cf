"""Renders HTML pages that are one file each, fetch nothing, and never run other people's text."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from harness.core.text import counted, printable
from harness.reporters.markdown_escaping import web_address
from harness.reporters.wording import MARKS, format_time, linked_parts

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).parent.with_name("templates")
_STRICT_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:"


def render_html(template: str, scripts: Sequence[str], own_style: str | None = None, **values: object) -> str:
    """Return the page, with the files `scripts` and `own_style` inlined after those that all pages share.

    Its content security policy lets no other script or style take effect.
    """
    css = _read_template_file("page.css")
    if own_style:
        css += _read_template_file(own_style)
    policy = f"{_STRICT_POLICY}; style-src {_policy_hash(css)}"
    javascript = "\n".join(map(_read_template_file, ["page.js", *scripts]))
    policy += f"; script-src {_policy_hash(javascript)}"
    page = _jinja_environment().get_template(template)
    return page.render(style=Markup(css), script=Markup(javascript), policy=policy, **values)


@cache
def compile_ahead(template: str) -> None:
    """Compile a template and the one that it extends, so that the first page renders quickly."""
    for name in (template, "page.html.jinja"):
        _jinja_environment().get_template(name)


def _read_template_file(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


def _policy_hash(text: str) -> str:
    """Return the source expression by which a content security policy allows exactly this text."""
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


@cache
def _jinja_environment() -> "jinja2.Environment":
    # Slow to import, and a run that is starting has no page yet.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"when": format_time, "counted": counted, "web_address": web_address}
    environment.globals |= {"marks": MARKS, "linked_parts": linked_parts}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
