"""The kinds of value that case headers, matrix.yaml and packages.toml share.

A function here that checks a value raises ValueError, with a message for the user, if it is not valid.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BeforeValidator, PlainValidator

from harness.core.conditions import PYTHON, RUNNER, Clause, Condition
from harness.core.dates import parse_timestamp
from harness.core.early_builds import NIGHTLY, PRE, SPECIFIER_BY_WORD, as_nightly, no_nightly_message
from harness.core.errors import UsageError
from harness.core.facts import PLATFORM, WHEEL_PLATFORMS, Facts, Family
from harness.core.model import Constraint, Need
from harness.core.pythons import ONLY_USUAL_BUILDS
from harness.project.document import Table
from harness.system.secrecy import redacted

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,79}")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMGT])i?B?", re.IGNORECASE)
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def name(text: str) -> str:
    """Check the name of a case, a stack, a runner or a workaround. It ends up in paths and command lines."""
    if not _NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a usable name. Use up to 80 letters, digits and . _ + -")
    return text


def specifier(value: object) -> str:
    """Parse a version or a specifier into a specifier.

    `2.16.1`, `v2.16.1` and `== 2.16.1` all give `==2.16.1`, and `*` gives the empty specifier.
    """
    if type(value) is int:
        value = str(value)
    if isinstance(value, int | float):
        raise ValueError("put the version in quotes: as a number, 3.10 would be read as 3.1")
    if not isinstance(value, str) or not value.strip():
        raise ValueError('expected a version or a specifier, such as 2.16.1 or ">=2.4". Put ">" in quotes.')
    if value.strip() == "*":
        return ""
    if re.fullmatch(r"[= ]*3\.[\d.]+(t|\+freethreaded)", value.strip()):
        raise ValueError(f"{value!r} is a free-threaded Python, and {ONLY_USUAL_BUILDS}")
    text = ",".join(_normalised_bound(bound) for bound in value.split(",") if bound.strip())
    if not text or not _is_usable_specifier(text):
        raise ValueError(f'{value!r} is not a version or a specifier, such as 2.16.1 or ">=2.4"')
    return text


def _normalised_bound(bound: str) -> str:
    """Drop the spaces and the `v` before a version, and give a bare version its `==`."""
    bound = "".join(bound.split())
    return re.sub(r"^([<>=!~]*)[vV]?(?=\d)", lambda start: start[1] or "==", bound)


def _is_usable_specifier(text: str) -> bool:
    try:
        return all(bound.operator != "===" for bound in SpecifierSet(text))
    except InvalidSpecifier:
        return False


def requirement(value: object) -> Requirement:
    """Parse a requirement that names releases, and no URL."""
    parsed = _parse_requirement(value)
    if parsed.url:
        raise ValueError(f"{parsed.name} is given by URL, which no lock can hold. Name a release instead.")
    return parsed


def requirement_or_build(value: object) -> Requirement:
    """Parse a requirement, which may also be `keras@nightly`, `keras@pre` or a wheel by its URL."""
    parsed = _parse_requirement(value)
    if parsed.url and parsed.url.lower() not in SPECIFIER_BY_WORD:
        wheel_url(parsed.url)
    return parsed


def wheel_url(text: str) -> str:
    """Check that the text is the URL of a wheel, and holds no credentials."""
    if not re.fullmatch(r"(?:https?|file)://[!-~]+\.whl(?:[?#][!-~]*)?", text):
        raise ValueError(f"{redacted(text)!r} is not {NIGHTLY}, {PRE} or the URL of a wheel")
    if redacted(text) != text:
        raise ValueError("a wheel's URL goes into plans and reports. Put its credentials in your .netrc.")
    return text


def _parse_requirement(value: object) -> Requirement:
    try:
        parsed = Requirement(value if isinstance(value, str) else "")
    except InvalidRequirement:
        raise ValueError(f'{value!r} is not a requirement, such as "ray[train]==2.30.0"') from None
    if not str(parsed).isprintable():
        raise ValueError(f"{value!r} holds a control character. Remove it.")
    return parsed


def package_name(text: str) -> str:
    """Check a package's name, and return it in its canonical form."""
    try:
        return canonicalize_name(text, validate=True)
    except ValueError:
        raise ValueError(f"{text!r} is not a package's name") from None


def size(value: object) -> int:
    """Parse a size such as `512M` or `5G` into bytes."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match or not 0 < float(match[1]) < 2**50:
        raise ValueError(f'{value!r} is not a size. Give it a unit: "512M" or "5G".')
    return int(float(match[1]) * _UNITS[match[2].upper()])


def pattern(text: str) -> str:
    """Check that the text is a regular expression that does not match everything."""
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
    """Check that the text can be given to a process, as an argument or as a variable's value."""
    if "\0" in text:
        raise ValueError("a process cannot be given a NUL character")
    return text


def unquoted(value: object) -> object:
    """Turn a number that was written in quotes into a float, and leave any other value as it is."""
    if isinstance(value, str) and re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", value):
        return float(value)
    return value


def as_list(value: object) -> object:
    """Wrap a single value in a list, where a key takes either."""
    if isinstance(value, list):
        return value
    return [value]


def _checked_clauses(table: dict[str, object]) -> dict[str, str]:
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
Moment = Annotated[str, PlainValidator(parse_timestamp)]
Size = Annotated[int, PlainValidator(size)]
Pattern = Annotated[str, AfterValidator(pattern)]
Argument = Annotated[str, AfterValidator(argument)]
VariableName = Annotated[str, AfterValidator(variable_name)]
Variables = dict[VariableName, Argument]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Clauses = Annotated[dict[PackageName, object], AfterValidator(_checked_clauses)]


class ConstraintTable(Table):
    """An entry of `constraints`, in a case's header or in packages.toml."""

    when: Clauses = {}
    require: list[RequirementField]

    def frozen(self, facts: Facts) -> Constraint:
        return Constraint(condition(self.when, facts), needs(self.require, facts))


def condition(clauses: Mapping[str, object], facts: Facts) -> Condition:
    """Return a checked table of clauses as a condition, with each package under its family's name."""
    named_clauses = []
    for key, wanted in clauses.items():
        subject = key if key in (PYTHON, RUNNER) else facts.family(key).name
        named_clauses.append(Clause(subject, str(wanted)))
    return tuple(named_clauses)


def needs(requirements: Iterable[Requirement], facts: Facts) -> tuple[Need, ...]:
    """Return the requirements under the names of their families."""
    return tuple(_need_of(parsed, facts) for parsed in requirements)


def _need_of(parsed: Requirement, facts: Facts) -> Need:
    versions = str(parsed.specifier)
    family = facts.family(parsed.name, Need(parsed.name, versions).pin)
    url = ""
    if parsed.url:
        versions, url = early_build(parsed.url, family)
    if canonicalize_name(parsed.name) == family.nightly:
        versions = as_nightly(versions)
    typed_extras = {canonicalize_name(extra) for extra in parsed.extras}
    return Need(
        name=family.name,
        specifier=versions,
        extras=tuple(sorted(typed_extras.difference(family.extras))),
        marker=str(parsed.marker or ""),
        url=url,
        hardware=tuple(sorted(typed_extras.intersection(family.extras))),
    )


def early_build(typed: str, family: Family) -> tuple[str, str]:
    """Return the specifier and the URL that `nightly`, `pre` or a URL stands for. One of them is empty."""
    if typed.lower() == NIGHTLY and not family.nightly:
        if not family.nightly_url:
            raise UsageError(no_nightly_message(family.name))
        return "", family.nightly_url.replace("{platform}", WHEEL_PLATFORMS.get(PLATFORM, "unknown"))
    if typed.lower() in SPECIFIER_BY_WORD:
        return SPECIFIER_BY_WORD[typed.lower()], ""
    return "", typed
