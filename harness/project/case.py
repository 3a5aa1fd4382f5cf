"""Reading a case from its script's PEP 723 header."""

import re
import signal
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    model_validator,
)

from harness.core.conditions import Condition
from harness.core.errors import UsageError, suggestion
from harness.core.facts import Facts
from harness.core.model import BUG, REPORTED, Case, Signature, Stack, Variant
from harness.core.pythons import choose_python
from harness.project import fields
from harness.project.case_uv import UvTable
from harness.project.document import Document, KeyPath, Table
from harness.project.toml_document import parse_toml
from harness.project.use_rules import Examples, Uses
from harness.system.files import decode, read_bytes

NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
PositiveNumber = Annotated[
    float, Field(gt=0, allow_inf_nan=False, strict=True), BeforeValidator(fields.unquoted)
]
# The comment sign, and the space after it, at the start of each line of a header.
HEADER_MARGIN = re.compile(r"^#[ \t]?")
_REPRO_KEYS = ("tool", "repro")
_HEADER_START = re.compile(r"^#[ \t]*///[ \t]*script[ \t]*$", re.IGNORECASE | re.MULTILINE)


def _signal_name(text: str) -> str:
    name = "SIG" + text.upper().removeprefix("SIG")
    if name not in signal.Signals.__members__:
        raise ValueError(f"unknown signal {text!r}. {suggestion(name, signal.Signals.__members__)}")
    return name


def _text_as_pattern_table(value: object) -> object:
    """Expand the short form of a symptom, which is its pattern alone."""
    if type(value) is str:
        return {"pattern": value}
    return value


def _form_of_uses(value: object) -> str:
    if isinstance(value, dict):
        return "[table]"
    return "[list]"


class _SymptomTable(Table):
    """One entry of a header's `signature`."""

    pattern: fields.Pattern | None = None
    signal: Annotated[str, AfterValidator(_signal_name)] | None = None
    timeout: Literal[True] | None = None
    out_of_memory: Literal[True] | None = None

    @model_validator(mode="after")
    def _check_has_one_key(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("give each table exactly one of signal, timeout and out_of_memory")
        return self


class _WorkaroundTable(Table):
    """A table under [tool.repro.workarounds]."""

    summary: NonEmptyText
    dependencies: list[fields.RequirementField] = []
    env: fields.Variables = {}
    args: list[fields.Argument] = []
    applies: fields.Clauses = {}


class _ReproTable(Table):
    """The table [tool.repro]. docs/cases.md explains each key."""

    title: NonEmptyText
    source: str | None = None
    signature: Annotated[
        list[Annotated[_SymptomTable, BeforeValidator(_text_as_pattern_table)]],
        Field(min_length=1),
        BeforeValidator(fields.as_list),
    ]
    applies: fields.Clauses
    affected: Annotated[list[fields.Clauses], BeforeValidator(fields.as_list)]
    without: dict[fields.PackageName, Annotated[list[fields.Clauses], BeforeValidator(fields.as_list)]] = {}
    timeout: PositiveNumber = 600
    memory: fields.Size = 2**31
    cpus: PositiveNumber = 1
    runners: Annotated[fields.Names, Field(min_length=1)] | None = None
    constraints: list[fields.ConstraintTable] = []
    uses: Annotated[
        Annotated[list[fields.Pattern], BeforeValidator(fields.as_list), Tag("[list]")]
        | Annotated[Uses, Tag("[table]")],
        Discriminator(_form_of_uses),
    ] = []
    examples: Examples = Examples()
    simulated: NonEmptyText | None = None
    workarounds: dict[fields.Name, _WorkaroundTable] = {}


class _ToolTable(Table):
    repro: _ReproTable
    uv: UvTable = UvTable()

    @model_validator(mode="before")
    @classmethod
    def _leave_other_tools_alone(cls, data: object) -> object:
        if isinstance(data, dict) and "repro" in data:
            return {key: value for key, value in data.items() if key in cls.model_fields}
        return data


class _HeaderTable(Table):
    requires_python: fields.Specifier = Field("", alias="requires-python")
    dependencies: list[fields.RequirementField] = []
    tool: _ToolTable


def read_script(path: Path, facts: Facts, signature: str | None) -> Case:
    """Read a case, or any other script if a `signature` says what its failure looks like.

    Of such a script's header, only the standard fields count.
    """
    return parse_case(decode(read_bytes(path), path), path, facts, signature)


def parse_case(text: str, path: Path, facts: Facts, signature: str | None = None) -> Case:
    """Return the case that a script at this path would be, if it had this text."""
    document = Document(path, data={}, lines={})
    if _HEADER_START.search(text):
        document = _parse_header(text, path)
    if "repro" not in document.data.setdefault("tool", {}):
        if not signature:
            raise UsageError("is no case, as it has no [tool.repro]. Say what is bad with --signature.", path)
        document.data["tool"]["repro"] = {
            "title": path.name,
            "signature": signature,
            "applies": {},
            "affected": {},
        }
    name = re.sub(r"[^A-Za-z0-9_]", "_", path.stem)[:80]
    return _build_case(name, text, document, facts)


def read_case(path: Path, facts: Facts) -> tuple[Case, Document]:
    """Read a project's case. Also return its parsed header, with which a later error can name its line."""
    text = decode(read_bytes(path), path)
    try:
        fields.name(path.stem)
    except ValueError as failure:
        raise UsageError(f"{failure}, and rename the file.", path) from None
    document = _parse_header(text, path)
    if "tool" not in document.data:
        raise document.error((), "the header has no [tool.repro] table. Add one, as docs/cases.md shows.")
    return _build_case(path.stem, text, document, facts), document


def _build_case(name: str, text: str, document: Document, facts: Facts) -> Case:
    header = document.validate(_HeaderTable)
    repro = header.tool.repro
    if BUG in repro.workarounds:
        raise document.error((*_REPRO_KEYS, "workarounds", BUG), f"{BUG!r} is the script itself. Rename it.")
    try:
        python = choose_python(header.requires_python)
    except ValueError as failure:
        raise document.error(("requires-python",), str(failure)) from None

    packages = fields.needs(header.dependencies, facts)
    workarounds = (_build_variant(name, table, facts) for name, table in repro.workarounds.items())
    case = Case(
        name=name,
        script=text.encode(),
        title=repro.title,
        signature=_build_signature(repro.signature),
        applies=fields.condition(repro.applies, facts),
        affected=tuple(fields.condition(clauses, facts) for clauses in repro.affected),
        reported=Stack(REPORTED, REPORTED, python, packages, header.tool.uv.exclude_newer),
        variants=(Variant(BUG), *workarounds),
        timeout=repro.timeout,
        memory=repro.memory,
        cpus=repro.cpus,
        source=repro.source,
        simulated=repro.simulated,
        runners=tuple(repro.runners) if repro.runners else None,
        constraints=tuple(table.frozen(facts) for table in repro.constraints),
        examples=repro.examples.frozen(),
        indexes=header.tool.uv.indexes(document.path.parent),
        without=_optional_packages(repro, facts),
    )
    if isinstance(repro.uses, Uses):
        return replace(case, use_rule=repro.uses.frozen(), to_check=repro.uses.check)
    return replace(case, uses=tuple(repro.uses))


def _optional_packages(repro: _ReproTable, facts: Facts) -> dict[str, tuple[Condition, ...]]:
    """Return each package that the case can do without, with the conditions under which it can."""
    optional = {}
    for name, alternatives in repro.without.items():
        conditions = tuple(fields.condition(clauses, facts) for clauses in alternatives)
        optional[facts.family(name).name] = conditions
    return optional


def _parse_header(text: str, path: Path) -> Document:
    lines = text.split("\n")
    start, end = header_span(lines, path)
    toml = "\n".join(HEADER_MARGIN.sub("", line.rstrip()) for line in lines[start:end])
    return parse_toml(toml, path, start + 1).with_keywords_folded(_holds_keywords)


def header_span(lines: list[str], path: Path) -> tuple[int, int]:
    """Return the slice of a script's lines that lies between the two marks of its header."""
    lines = [line.rstrip() for line in lines]
    starts = [number for number, line in enumerate(lines, 1) if _HEADER_START.fullmatch(line)]
    if not starts:
        remedy = "Add one, or start the file's name with _ if it is not a case."
        raise UsageError(f"has no '# /// script' header. {remedy}", path, 1)
    if len(starts) > 1:
        raise UsageError("has a second '# /// script' header. Keep one of them.", path, starts[1])
    # The mark's line number, counted from 1, is the index of the line after it.
    start = starts[0]
    comment = []
    for line in lines[start:]:
        if not line.startswith("#"):
            break
        comment.append(HEADER_MARGIN.sub("", line))
    closing_marks = [index for index, line in enumerate(comment) if line == "///"]
    if not closing_marks:
        remedy = "Start each of its lines with '#', empty ones too, and end it with '# ///'."
        raise UsageError(f"the header breaks off here. {remedy}", path, start + len(comment) + 1)
    return start, start + closing_marks[-1]


def _holds_keywords(keys: KeyPath) -> bool:
    """Return whether the table at this place has the format's own keys, and not names that users choose."""
    match keys:
        case () | ("tool",) | ("tool", "repro" | "uv"):
            return True
        case ("tool", "repro", "signature", *_):
            return True
        case ("tool", "repro", "workarounds" | "constraints", _):
            return True
    return False


def _build_variant(name: str, table: _WorkaroundTable, facts: Facts) -> Variant:
    return Variant(
        name=name,
        summary=table.summary,
        dependencies=fields.needs(table.dependencies, facts),
        env=table.env,
        args=tuple(table.args),
        applies=fields.condition(table.applies, facts),
    )


def _build_signature(symptoms: list[_SymptomTable]) -> Signature:
    return Signature(
        patterns=tuple(symptom.pattern for symptom in symptoms if symptom.pattern),
        signals=tuple(signal.Signals[symptom.signal].value for symptom in symptoms if symptom.signal),
        timeout=any(symptom.timeout for symptom in symptoms),
        out_of_memory=any(symptom.out_of_memory for symptom in symptoms),
    )
