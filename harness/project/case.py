"""A script's PEP 723 header."""

import re
import signal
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

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True), BeforeValidator(fields.unquoted)]
HEADER_MARGIN = re.compile(r"^#[ \t]?")
_HEADER = ("tool", "repro")
_START = re.compile(r"^#[ \t]*///[ \t]*script[ \t]*$", re.IGNORECASE | re.MULTILINE)


def _signal_name(text: str) -> str:
    name = "SIG" + text.upper().removeprefix("SIG")
    if name not in signal.Signals.__members__:
        raise ValueError(f"unknown signal {text!r}. {suggestion(name, signal.Signals.__members__)}")
    return name


class _Symptom(Table):
    pattern: fields.Pattern | None = None
    signal: Annotated[str, AfterValidator(_signal_name)] | None = None
    timeout: Literal[True] | None = None
    out_of_memory: Literal[True] | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("give each table exactly one of signal, timeout and out_of_memory")
        return self


class _Workaround(Table):
    summary: Words
    dependencies: list[fields.RequirementField] = []
    env: fields.Variables = {}
    args: list[fields.Argument] = []
    applies: fields.Clauses = {}


class _Repro(Table):
    title: Words
    source: str | None = None
    signature: Annotated[
        list[Annotated[_Symptom, BeforeValidator(lambda one: {"pattern": one} if type(one) is str else one)]],
        Field(min_length=1),
        BeforeValidator(fields.as_list),
    ]
    applies: fields.Clauses
    affected: Annotated[list[fields.Clauses], BeforeValidator(fields.as_list)]
    without: dict[fields.PackageName, Annotated[list[fields.Clauses], BeforeValidator(fields.as_list)]] = {}
    timeout: Amount = 600
    memory: fields.Size = 2**31
    cpus: Amount = 1
    runners: Annotated[fields.Names, Field(min_length=1)] | None = None
    constraints: list[fields.ConstraintTable] = []
    uses: Annotated[
        Annotated[list[fields.Pattern], BeforeValidator(fields.as_list), Tag("[list]")]
        | Annotated[Uses, Tag("[table]")],
        Discriminator(lambda one: "[table]" if isinstance(one, dict) else "[list]"),
    ] = []
    examples: Examples = Examples()
    simulated: Words | None = None
    workarounds: dict[fields.Name, _Workaround] = {}


class _Tool(Table):
    repro: _Repro
    uv: UvTable = UvTable()

    @model_validator(mode="before")
    @classmethod
    def _leave_other_tools_alone(cls, data: object) -> object:
        if isinstance(data, dict) and "repro" in data:
            return {key: value for key, value in data.items() if key in cls.model_fields}
        return data


class _Header(Table):
    requires_python: fields.Specifier = Field("", alias="requires-python")
    dependencies: list[fields.RequirementField] = []
    tool: _Tool


def read_script(path: Path, facts: Facts, signature: str | None) -> Case:
    """A case, or any script with a `signature`, of whose header the standard fields count."""
    return parse_case(decode(read_bytes(path), path), path, facts, signature)


def parse_case(text: str, path: Path, facts: Facts, signature: str | None = None) -> Case:
    """Return the case that a script at this path would be, if it had this text."""
    document = _find_header(text, path) if _START.search(text) else Document(path, {}, {})
    if "repro" not in document.data.setdefault("tool", {}):
        if not signature:
            raise UsageError("is no case, as it has no [tool.repro]. Say what is bad with --signature.", path)
        document.data["tool"]["repro"] = {
            "title": path.name,
            "signature": signature,
            "applies": {},
            "affected": {},
        }
    return _case(re.sub(r"[^A-Za-z0-9_]", "_", path.stem)[:80], text, document, facts)


def read_case(path: Path, facts: Facts) -> tuple[Case, Document]:
    text = decode(read_bytes(path), path)
    try:
        fields.name(path.stem)
    except ValueError as failure:
        raise UsageError(f"{failure}, and rename the file.", path) from None
    document = _find_header(text, path)
    if "tool" not in document.data:
        raise document.error((), "the header has no [tool.repro] table. Add one, as docs/cases.md shows.")
    return _case(path.stem, text, document, facts), document


def _case(name: str, text: str, document: Document, facts: Facts) -> Case:
    header = document.validate(_Header)
    repro = header.tool.repro
    if BUG in repro.workarounds:
        raise document.error((*_HEADER, "workarounds", BUG), f"{BUG!r} is the script itself. Rename it.")
    try:
        python = choose_python(header.requires_python)
    except ValueError as failure:
        raise document.error(("requires-python",), str(failure)) from None

    packages = fields.needs(header.dependencies, facts)
    workarounds = (_variant(name, table, facts) for name, table in repro.workarounds.items())
    return Case(
        name=name,
        script=text.encode(),
        title=repro.title,
        signature=_signature(repro.signature),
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
        uses=() if isinstance(repro.uses, Uses) else tuple(repro.uses),
        use_rule=repro.uses.frozen() if isinstance(repro.uses, Uses) else None,
        to_check=repro.uses.check if isinstance(repro.uses, Uses) else "",
        examples=repro.examples.frozen(),
        indexes=header.tool.uv.indexes(document.path.absolute().parent),
        without={
            facts.family(name).name: tuple(fields.condition(one, facts) for one in some)
            for name, some in repro.without.items()
        },
    )


def _find_header(text: str, path: Path) -> Document:
    lines = text.split("\n")
    start, end = header_span(lines, path)
    toml = "\n".join(HEADER_MARGIN.sub("", line.rstrip()) for line in lines[start:end])
    return parse_toml(toml, path, start + 1).with_keywords_folded(_holds_keywords)


def header_span(lines: list[str], path: Path) -> tuple[int, int]:
    """Return the slice of a script's lines that lies between the two marks of its header."""
    lines = [line.rstrip() for line in lines]
    starts = [number for number, line in enumerate(lines, 1) if _START.fullmatch(line)]
    if not starts:
        remedy = "Add one, or start the file's name with _ if it is not a case."
        raise UsageError(f"has no '# /// script' header. {remedy}", path, 1)
    if len(starts) > 1:
        raise UsageError("has a second '# /// script' header. Keep one of them.", path, starts[1])
    comment = []
    for line in lines[starts[0] :]:
        if not line.startswith("#"):
            break
        comment.append(HEADER_MARGIN.sub("", line))
    if "///" not in comment:
        remedy = "Start each of its lines with '#', empty ones too, and end it with '# ///'."
        raise UsageError(f"the header breaks off here. {remedy}", path, starts[0] + len(comment) + 1)
    end = len(comment) - 1 - comment[::-1].index("///")
    return starts[0], starts[0] + end


def _holds_keywords(keys: KeyPath) -> bool:
    if len(keys) <= 2:
        return keys in ((), ("tool",), _HEADER, ("tool", "uv"))
    listed = keys[2] in ("workarounds", "constraints") and len(keys) == 4
    return keys[:2] == _HEADER and (listed or keys[2] == "signature")


def _variant(name: str, table: _Workaround, facts: Facts) -> Variant:
    dependencies, applies = fields.needs(table.dependencies, facts), fields.condition(table.applies, facts)
    return Variant(name, table.summary, dependencies, table.env, tuple(table.args), applies)


def _signature(symptoms: list[_Symptom]) -> Signature:
    return Signature(
        patterns=tuple(one.pattern for one in symptoms if one.pattern),
        signals=tuple(signal.Signals[one.signal].value for one in symptoms if one.signal),
        timeout=any(one.timeout for one in symptoms),
        out_of_memory=any(one.out_of_memory for one in symptoms),
    )
