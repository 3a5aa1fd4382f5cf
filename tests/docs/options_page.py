"""Write docs/options.md from the commands' own help.

`make lock` runs this module, which prints the page.
"""

import inspect
import re

import click

from harness.cli.main import repro

INTRODUCTION = """\
<!-- Written by `make lock` from the commands' help. -->
# Commands and options

`repro COMMAND --help` prints the same text. `repro --version` prints the version.
A `SIDE` is [a dependency file or an environment](sides.md#naming-a-side).
A date `D` is written as 2025-01-31.
"""


def render_page():
    """Return the page, with a section for each command."""
    root_context = click.Context(repro, info_name="repro")
    sections = [INTRODUCTION]
    for name in repro.list_commands(root_context):
        command = repro.get_command(root_context, name)
        context = click.Context(command, parent=root_context, info_name=name)
        sections.append(_render_command(context))
    return "\n".join(sections)


def _render_command(context):
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    paragraphs = [f"## `{context.command_path}`", _escape(inspect.cleandoc(command.help)), f"`{usage}`"]
    rows = _option_rows(context)
    if rows:
        paragraphs.append("\n".join(["| Option | Meaning |", "|---|---|", *rows]))
    paragraphs.append(re.sub(r"(?m)^(Example.*?: )(.*)", r"\1`\2`", command.epilog))
    return "\n\n".join(paragraphs) + "\n"


def _option_rows(context):
    rows = []
    for parameter in context.command.params:
        if not isinstance(parameter, click.Option) or parameter.hidden:
            continue
        spelling, meaning = parameter.get_help_record(context)
        row_cells = [f"`{spelling}`", _escape(meaning)]
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in row_cells) + " |")
    return rows


def _escape(text):
    return text.replace("<", r"\<")


if __name__ == "__main__":
    print(render_page(), end="")
