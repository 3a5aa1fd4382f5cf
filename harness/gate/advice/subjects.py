"""Finds the name or the keyword of a library that a finding fails on, and the team's calls of it."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.analysis.names.definitions import Use
from harness.analysis.names.values import Attribute, Call, LibraryValue
from harness.analysis.questions import literal_text
from harness.comparison.code import SideCode
from harness.comparison.finding import Finding
from harness.core.location import Location
from harness.gate.advice.offers import before_the_advice
from harness.system.secrecy import looks_secret

# So many different calls of one name are tried.
MOST_CALLS = 3
_MISSING_MEMBER = re.compile(r"'(?P<owner>[\w.]+)' object has no attribute '(?P<member>\w+)'")
_REFUSING_METHOD = re.compile(r"(?P<owner>[A-Z]\w*)\.(?P<member>\w+)\(\) got an unexpected keyword")
_DOTTED = re.compile(r"[\w.]+")


class WrittenCall(NamedTuple):
    """The arguments of a call. Each is the text of a literal, or None."""

    positional: tuple[str | None, ...]
    keywords: tuple[tuple[str, str | None], ...]
    has_more: bool


@dataclass(frozen=True)
class AdviceSubject:
    """What needs a replacement: a dotted `name`, or the `keyword` in a call of it.

    A name that starts with a bare class, as errors give it, is looked for in the packages of the `modules`.
    Where no name is known, there is only the `error` with its hint.
    """

    name: str = ""
    keyword: str = ""
    call: WrittenCall | None = None
    modules: tuple[str, ...] = ()
    file: Path | None = None
    error: str = ""
    # The name as the team's code spells it.
    spelled: str = field(default="", compare=False)


@dataclass
class SubjectFinder:
    """Finds the subjects of findings in one side's code."""

    code: SideCode

    def subjects_of(self, finding: Finding) -> list[AdviceSubject]:
        """Return what the finding's own lines ask a library for in vain, as far as that can be told."""
        if not finding.locations or finding.kind.is_known_bug:
            return []
        start = AdviceSubject(file=self.code.file_of(finding.locations[0]))
        asked_for = finding.library_name
        if asked_for and not asked_for.is_imported:
            return self._with_calls(replace(start, name=asked_for.name), finding, finding.locations)
        missing = finding.error.missing or ""
        if asked_for:
            # An import may also fail for a name that some other package misses.
            is_own = missing.rpartition(".")[2] in asked_for.name.split(".") and finding.after != "gone"
            return self._with_calls(replace(start, name=asked_for.name), finding, []) if is_own else []
        return self._from_the_error(start, finding)

    def bare_error(self, finding: Finding) -> AdviceSubject:
        """Return the subject of a finding of which only the error is known."""
        file = self.code.file_of(finding.locations[0]) if finding.locations else None
        return AdviceSubject(modules=self._libraries_in(file), file=file, error=finding.error.text)

    def _libraries_in(self, file: Path | None) -> tuple[str, ...]:
        """Return the modules of the libraries that a file imports, or if it imports none, that any does."""
        by_file = self.code.library_uses.imports
        for imports in ([by_file.get(file or Path(), {})], by_file.values()):
            modules = {
                imported.module for of_a_file in imports for imported in of_a_file if not imported.is_standard
            }
            if modules:
                return tuple(sorted(modules))
        return ()

    def _from_the_error(self, start: AdviceSubject, finding: Finding) -> list[AdviceSubject]:
        """Return the subjects of a script or a test, which says only where and how it failed."""
        line = finding.locations[0].whole_line()
        message = finding.error.text
        for use in self._uses_by_line.get(line, ()):
            named = use.value.base if isinstance(use.value, Call) else use.value
            call = _call_of(use.value)
            is_missing = (finding.error.missing or "").rpartition(".")[2] == _last_name(use)
            if named.names and (is_missing or (call and _refused_keywords(call, finding))):
                return self._with_calls(replace(start, name=named.names[0]), finding, [line])

        method = _MISSING_MEMBER.search(message) or _REFUSING_METHOD.search(message)
        node = self._attribute_or_call(line, method["member"]) if method else None
        if not method or node is None:
            return []
        modules = self._libraries_in(start.file)
        subject = replace(
            start,
            name=f"{method['owner'].rpartition('.')[2]}.{method['member']}",
            modules=modules,
            call=_written_call(node) if isinstance(node, ast.Call) else None,
            spelled=_spelling_of(node),
        )
        return _by_keyword(subject, finding) if modules else []

    def _with_calls(
        self, start: AdviceSubject, finding: Finding, locations: Sequence[Location]
    ) -> list[AdviceSubject]:
        """Return a subject for each different use on these lines, or else anywhere in the code."""
        lines = dict.fromkeys(location.whole_line() for location in locations)
        uses = [use for line in lines for use in self._uses_by_line.get(line, ())]
        if not locations:
            calls = [use for use in self.code.library_uses.uses if isinstance(use.value, Call)]
            uses = [use for use in calls if _is_within(start.name, use.value.parts[0].names)]
        subjects: dict[tuple[str, str], dict[AdviceSubject, None]] = {}
        for use in uses:
            for subject in _subjects_of_use(start, use, finding):
                subjects.setdefault((subject.name, subject.keyword), {})[subject] = None
        return [subject for alike in subjects.values() for subject in list(alike)[:MOST_CALLS]] or [start]

    def _attribute_or_call(self, line: Location, member: str) -> ast.expr | None:
        """Return the call of this method on the line, or else the attribute of that name."""
        for unit in self.code.source.units:
            if (unit.typed_path, unit.cell) != (line.path, line.cell):
                continue
            # A call is visited before the attribute that it calls.
            for node in ast.walk(unit.parsed.tree):
                named = node.func if isinstance(node, ast.Call) else node
                if isinstance(node, ast.expr) and isinstance(named, ast.Attribute) and named.attr == member:
                    lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
                    if line.line in lines:
                        return node
        return None

    @cached_property
    def _uses_by_line(self) -> dict[Location, list[Use]]:
        by_line: dict[Location, list[Use]] = {}
        for use in self.code.library_uses.uses:
            by_line.setdefault(use.unit.location(use.line), []).append(use)
        return by_line


def _subjects_of_use(start: AdviceSubject, use: Use, finding: Finding) -> list[AdviceSubject]:
    """Return the subjects of a use, if it is one of the name that fails."""
    named = use.value.base if isinstance(use.value, Call) else use.value
    used = replace(start, call=_call_of(use.value), spelled=_spelling_of(use.node))
    if inside := next((name for name in named.names if name.startswith(f"{start.name}.")), None):
        # A module is gone, and what the code takes from it may have moved.
        return [replace(used, name=inside)]
    if _last_name(use) != start.name.rpartition(".")[2]:
        return []
    # A class may check its arguments only in a method such as `fit`.
    receiver = named.base if isinstance(named, Attribute) else None
    if isinstance(receiver, Call) and receiver.base.names:
        constructed = _by_keyword(
            replace(start, name=receiver.base.names[0], call=_call_of(receiver)), finding
        )
        if constructed[0].keyword and not _by_keyword(used, finding)[0].keyword:
            return constructed
    return _by_keyword(used, finding)


def _by_keyword(subject: AdviceSubject, finding: Finding) -> list[AdviceSubject]:
    """Return a subject for each keyword of the call that the error names, or else the one for its name."""
    if subject.call is None:
        return [subject]
    # A step may quote a keyword's value, so a sample stands in for one that may be a password.
    written = tuple((name, _unless_secret(name, text)) for name, text in subject.call.keywords)
    call = subject.call._replace(keywords=written)
    subject = replace(subject, call=call)
    keywords = _refused_keywords(call, finding)
    return [replace(subject, keyword=keyword) for keyword in keywords] or [subject]


def _unless_secret(keyword: str, literal: str | None) -> str | None:
    is_secret = literal and literal.endswith(("'", '"')) and looks_secret(keyword, literal[1:-1])
    return None if is_secret else literal


def _refused_keywords(call: WrittenCall, finding: Finding) -> list[str]:
    if finding.error.missing or finding.error.sort in ("AttributeError", "ImportError"):
        return []
    complaints = " ".join(map(before_the_advice, finding.error.printed.split("\n")))
    return [keyword for keyword, _ in call.keywords if re.search(rf"\b{keyword}\b", complaints)]


def _is_within(outer: str, names: Sequence[str]) -> bool:
    return any(f"{name}.".startswith(f"{outer}.") for name in names)


def _last_name(use: Use) -> str:
    named = use.value.base if isinstance(use.value, Call) else use.value
    if named.names:
        return named.names[0].rpartition(".")[2]
    return str(getattr(named, "name", ""))


def _call_of(value: LibraryValue) -> WrittenCall | None:
    """Return the arguments of a call, with the literals that its variables are known to hold."""
    if not isinstance(value, Call):
        return None
    arguments = value.arguments
    keywords = tuple((name, literal_text(argument)) for name, argument in arguments.keywords.items())
    return WrittenCall(tuple(map(literal_text, arguments.positional)), keywords, arguments.has_more)


def _written_call(node: ast.Call) -> WrittenCall:
    def literal(argument: ast.expr) -> str | None:
        is_a_literal = isinstance(argument, ast.Constant) and argument.value is not ...
        return ast.unparse(argument) if is_a_literal else None

    positional = tuple(literal(argument) for argument in node.args if not isinstance(argument, ast.Starred))
    keywords = tuple((keyword.arg, literal(keyword.value)) for keyword in node.keywords if keyword.arg)
    return WrittenCall(positional, keywords, len(positional) + len(keywords) < len(node.args + node.keywords))


def _spelling_of(node: ast.expr) -> str:
    """Return the dotted name that a node reads or calls. Of a longer expression, that is only its end."""
    named = node.func if isinstance(node, ast.Call) else node
    text = ast.unparse(named)
    if _DOTTED.fullmatch(text):
        return text
    return f".{named.attr}" if isinstance(named, ast.Attribute) else ""
