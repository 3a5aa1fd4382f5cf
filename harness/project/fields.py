"""The kinds of value that case headers, matrix.yaml and packages.toml share."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BeforeValidator, PlainValidator

from harness.core.conditions import PYTHON, RUNNER, Clause, Condition
from harness.core.dates import moment
from harness.core.early_builds import NIGHTLY, PRE, SPECIFIERS, as_nightly, no_nightly
from harness.core.errors import UsageError
from harness.core.facts import PLATFORM, WHEEL_PLATFORMS, Facts, Family
from harness.core.model import Constraint, Need
from harness.core.pythons import ONLY_USUAL_BUILDS
from harness.project.document import Table
from harness.system.secrecy import redacted

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,79}")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMGT])i?B?", re.IGNORECASE)


def name(text: str) -> str:
    """Names end up in paths and command lines."""
    if not _NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a usable name. Use up to 80 letters, digits and . _ + -")
    return text


def specifier(value: object) -> str:
    """`2.16.1`, `v2.16.1` and `== 2.16.1` are all `==2.16.1`; `*` is the empty specifier."""
    value = str(value) if type(value) is int else value
    if isinstance(value, int | float):
        raise ValueError("put the version in quotes: as a number, 3.10 would be read as 3.1")
    if not isinstance(value, str) or not value.strip():
        raise ValueError('expected a version or a specifier, such as 2.16.1 or ">=2.4". Put ">" in quotes.')
    if value.strip() == "*":
        return ""
    if re.fullmatch(r"[= ]*3\.[\d.]+(t|\+freethreaded)", value.strip()):
        raise ValueError(f"{value!r} is a free-threaded Python, and {ONLY_USUAL_BUILDS}")
    bounds = ["".join(bound.split()) for bound in value.split(",") if bound.strip()]
    bounds = [re.sub(r"^([<>=!~]*)[vV]?(?=\d)", lambda start: start[1] or "==", bound) for bound in bounds]
    try:
        if any(bound.operator == "===" for bound in SpecifierSet(",".join(bounds))) or not bounds:
            raise InvalidSpecifier
    except InvalidSpecifier:
        raise ValueError(f'{value!r} is not a version or a specifier, such as 2.16.1 or ">=2.4"') from None
    return ",".join(bounds)


def requirement(value: object) -> Requirement:
    parsed = _requirement(value)
    if parsed.url:
        raise ValueError(f"{parsed.name} is given by URL, which no lock can hold. Name a release instead.")
    return parsed


def requirement_or_build(value: object) -> Requirement:
    """Also `keras@nightly`, `keras@pre`, and a wheel by its URL."""
    parsed = _requirement(value)
    if parsed.url and parsed.url.lower() not in SPECIFIERS:
        wheel_url(parsed.url)
    return parsed


def wheel_url(text: str) -> str:
    if not re.fullmatch(r"(?:https?|file)://[!-~]+\.whl(?:[?#][!-~]*)?", text):
        raise ValueError(f"{redacted(text)!r} is not {NIGHTLY}, {PRE} or the URL of a wheel")
    if redacted(text) != text:
        raise ValueError("a wheel's URL goes into plans and reports. Put its credentials in your .netrc.")
    return text


def _requirement(value: object) -> Requirement:
    try:
        parsed = Requirement(value if isinstance(value, str) else "")
    except InvalidRequirement:
        raise ValueError(f'{value!r} is not a requirement, such as "ray[train]==2.30.0"') from None
    if not str(parsed).isprintable():
        raise ValueError(f"{value!r} holds a control character. Remove it.")
    return parsed


def package_name(text: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except ValueError:
        raise ValueError(f"{text!r} is not a package's name") from None


def size(value: object) -> int:
    found = _SIZE.fullmatch(str(value).strip())
    if not found or not 0 < float(found[1]) < 2**50:
        raise ValueError(f'{value!r} is not a size. Give it a unit: "512M" or "5G".')
    return int(float(found[1]) * 2 ** (10 * ("KMGT".index(found[2].upper()) + 1)))


def pattern(text: str) -> str:
    try:
        compiled = re.compile(text)
    except (re.error, OverflowError, RecursionError) as failure:
        raise ValueError(f"not a regular expression: {failure}. Escape ( [ . * with a backslash.") from None
    if compiled.search(""):
        raise ValueError(f"{text!r} matches any text at all. Make it specific.")
    return text


def variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError(f"{text!r} is not the name of a variable")
    return text


def argument(text: str) -> str:
    if "\0" in text:
        raise ValueError("a process cannot be given a NUL character")
    return text


def unquoted(value: object) -> object:
    return (
        float(value) if isinstance(value, str) and re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", value) else value
    )


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _clauses(table: dict[str, object]) -> dict[str, str]:
    clauses = {}
    for key, wanted in table.items():
        try:
            clauses[key] = name(str(wanted)) if key == RUNNER else specifier(wanted)
        except ValueError as failure:
            raise ValueError(f"{key}: {failure}") from None
    return clauses


Name = Annotated[str, AfterValidator(name)]
PackageName = Annotated[str, AfterValidator(package_name)]
Specifier = Annotated[str, PlainValidator(specifier)]
RequirementField = Annotated[Requirement, PlainValidator(requirement)]
Moment = Annotated[str, PlainValidator(moment)]
Size = Annotated[int, PlainValidator(size)]
Pattern = Annotated[str, AfterValidator(pattern)]
Argument = Annotated[str, AfterValidator(argument)]
VariableName = Annotated[str, AfterValidator(variable_name)]
Variables = dict[VariableName, Argument]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Clauses = Annotated[dict[PackageName, object], AfterValidator(_clauses)]


class ConstraintTable(Table):
    when: Clauses = {}
    require: list[RequirementField]

    def frozen(self, facts: Facts) -> Constraint:
        return Constraint(condition(self.when, facts), needs(self.require, facts))


def condition(clauses: Mapping[str, object], facts: Facts) -> Condition:
    return tuple(
        Clause(key if key in (PYTHON, RUNNER) else facts.family(key).name, str(wanted))
        for key, wanted in clauses.items()
    )


def needs(requirements: Iterable[Requirement], facts: Facts) -> tuple[Need, ...]:
    found = []
    for one in requirements:
        family = facts.family(one.name, Need(one.name, str(one.specifier)).pin)
        typed_extras = {canonicalize_name(extra) for extra in one.extras}
        extras = sorted(typed_extras.difference(family.extras))
        hardware = sorted(typed_extras.intersection(family.extras))
        specifier, url = early_build(one.url, family) if one.url else (str(one.specifier), "")
        specifier = as_nightly(specifier) if canonicalize_name(one.name) == family.nightly else specifier
        found.append(Need(family.name, specifier, tuple(extras), str(one.marker or ""), url, tuple(hardware)))
    return tuple(found)


def early_build(typed: str, family: Family) -> tuple[str, str]:
    """The specifier or the URL that `nightly`, `pre` or a URL stands for."""
    if typed.lower() == NIGHTLY and not family.nightly:
        if not family.nightly_url:
            raise UsageError(no_nightly(family.name))
        return "", family.nightly_url.replace("{platform}", WHEEL_PLATFORMS.get(PLATFORM, "unknown"))
    return (SPECIFIERS[typed.lower()], "") if typed.lower() in SPECIFIERS else ("", typed)
