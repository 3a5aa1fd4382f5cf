"""Decides whether a team's code can meet a case's bug, and on which lines."""

import mmap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from harness.analysis.exposure.value_rules import ValueJudge, is_named, least, qualified
from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.choices import as_taken
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.names.reading import LibraryUses, read_uses, steps_of_use
from harness.analysis.names.values import Call, LibraryValue, Value
from harness.analysis.source.reading import LineOfCode, Source, Unit
from harness.core.facts import ApiFacts
from harness.core.model import Case
from harness.core.patterns import match_spans
from harness.core.use_rules import Certainty, Example, UseRule

NO, MAYBE, YES = Certainty
MOST_PLACES = 5


@dataclass(frozen=True)
class Exposure:
    """How certain it is that the code can meet a bug, and the first lines on which it would."""

    certainty: Certainty
    lines: Sequence[LineOfCode] = ()
    # Whether the lines only show that a package is in use, and not what the bug needs of it.
    is_vague: bool = False


class _NamedUse(NamedTuple):
    """One step of a use, and the variables with which its file runs."""

    use: Use
    step: LibraryValue
    variables: Mapping[str, str]


class _UsesOfOneName(NamedTuple):
    """The uses of one name in the files that run with the same variables."""

    named: LibraryValue
    variables: Mapping[str, str]
    uses: list[_NamedUse]


@dataclass
class TeamCode:
    """The team's code, ready to be matched against the rules of known bugs.

    `variables`, `installed` and `branches` are the new side's. The sides agree on the `agreed` models.
    """

    source: Source
    graph: ImportGraph
    library_uses: LibraryUses
    facts: ApiFacts
    variables: Mapping[str, str] = field(default_factory=dict)
    installed: Collection[str] = ()
    agreed: Collection[Path] = ()
    branches: Branches = field(default_factory=Branches)
    _lines_by_pattern: dict[str, list[LineOfCode]] = field(default_factory=dict, init=False)

    def exposure(self, case: Case) -> Exposure:
        """Return whether the code can meet the case's bug. A case without `uses` meets any code."""
        if case.use_rule:
            return self._judge(case.use_rule)
        lines = list(self.source.lines_matching(case.uses))
        return Exposure(Certainty.of(holds=bool(lines) or not case.uses), lines[:MOST_PLACES])

    def _judge(self, rule: UseRule) -> Exposure:
        if rule.names:
            return self._judge_uses(rule)
        parts = []
        for part_rule in rule.all_of:
            parts.append(self._judge(part_rule))
            # Each further part may search all of the source.
            if parts[-1].certainty == NO:
                return Exposure(NO)
        if rule.source:
            matches = self._lines_matching(rule.source)
            parts.append(Exposure(Certainty.of(holds=bool(matches)), matches))
        if rule.any_of:
            parts.append(_likeliest([self._judge(option) for option in rule.any_of]))
        certainties = [part.certainty for part in parts]
        if NO in certainties:
            return Exposure(NO)
        certainties += [self._judge(exception).certainty.negated() for exception in rule.unless]
        certainties.append(self._judge_project(rule, self._variables_of_any_program))
        certainty = qualified(rule, least(certainties))
        if certainty == NO:
            return Exposure(NO)
        with_lines = [part for part in parts if part.lines]
        shown = min(with_lines, key=lambda part: part.is_vague, default=Exposure(certainty))
        return Exposure(certainty, _once_each(shown.lines)[:MOST_PLACES], shown.is_vague)

    def _judge_uses(self, rule: UseRule) -> Exposure:
        """Judge each use of the rule's names, and return those that come nearest to meeting the bug."""
        uses_by_certainty: dict[Certainty, list[Use]] = {}
        for use, step, variables in self._uses_named(rule.names):
            judge_project = partial(self._judge_project, variables=variables)
            judge = ValueJudge(self._aliases(variables), judge_project, self._given_names, self.branches)
            certainty = judge.judge(rule, step)
            # A use behind a check that has no answer may never run.
            if certainty == YES and not rule.surely and not use.is_reached(self.branches):
                certainty = MAYBE
            uses_by_certainty.setdefault(certainty, []).append(use)
        highest = max(uses_by_certainty, default=NO)
        if highest == NO:
            return Exposure(NO)
        uses = sorted(
            uses_by_certainty[highest], key=lambda use: (use.unit.path, use.unit.cell or 0, use.line)
        )
        # Several of them may be on one line.
        first_uses = uses[: MOST_PLACES * 4]
        lines = _once_each(use.unit.quoted(use.location) for use in first_uses)
        return Exposure(highest, lines, is_vague=_asks_only_for_a_package(rule))

    def _judge_project(self, rule: UseRule, variables: Mapping[str, str]) -> Certainty:
        """Judge the fields of a rule that are about the project as a whole."""
        certainties = [YES]
        if rule.source:
            certainties.append(Certainty.of(holds=bool(self._lines_matching(rule.source))))
        if rule.sets:
            is_set = any(fnmatchcase(f"{name}={value}", rule.sets) for name, value in variables.items())
            certainties.append(Certainty.of(holds=is_set))
        if rule.installed:
            certainties.append(Certainty.of(holds=rule.installed in self.installed))
        if rule.model:
            models = self._models(rule.model)
            if rule.holds:
                models = [path for path in models if path not in self.agreed and _contains(path, rule.holds)]
            certainties.append(Certainty.of(holds=bool(models)))
        if rule.agreed:
            certainties.append(self._agreement_on(self._models(rule.agreed)))
        return min(certainties)

    def _agreement_on(self, models: Sequence[Path]) -> Certainty:
        agreements = [model in self.agreed for model in models]
        if not any(agreements):
            return NO
        return YES if all(agreements) else MAYBE

    def _lines_matching(self, pattern: str) -> list[LineOfCode]:
        if pattern not in self._lines_by_pattern:
            self._lines_by_pattern[pattern] = list(self.source.lines_matching([pattern]))
        return self._lines_by_pattern[pattern]

    def _models(self, pattern: str) -> list[Path]:
        return [model for model in {*self.source.models, *self.agreed} if match_spans(pattern, model.name)]

    def _given_names(self, pattern: str) -> list[Value]:
        """Return the `name=` of each call that matches the pattern and may have one."""
        names = []
        for _, step, _ in self._uses_named([pattern]):
            if isinstance(step, Call) and ("name" in step.arguments.keywords or step.arguments.more_keywords):
                names.append(step.arguments.keywords.get("name"))
        return names

    def _uses_named(self, patterns: Sequence[str]) -> Iterator[_NamedUse]:
        """Yield the uses of the names that match, except those that the new side cannot reach."""
        for group in self._uses_by_name:
            if is_named(patterns, group.named, self._aliases(group.variables)):
                yield from (named for named in group.uses if named.use.is_reached(self.branches) is not False)

    def _aliases(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        """Return the usual aliases, with those of the switches that the variables turn on."""
        aliases = dict(self.facts.aliases)
        for switch, switched_aliases in self.facts.switches.items():
            if variables.get(switch, "").lower() in ("1", "true"):
                aliases.update(switched_aliases)
        return aliases

    @cached_property
    def _variables_of_any_program(self) -> dict[str, str]:
        variables = dict(self.variables)
        for programs in self.graph.settings.values():
            for settings in programs:
                variables |= {variable.name: variable.value for variable in settings}
        return variables

    @cached_property
    def _uses_by_name(self) -> list[_UsesOfOneName]:
        groups: dict[object, _UsesOfOneName] = {}
        # For each file, the variables that all of its programs set.
        common = {path: frozenset.intersection(*programs) for path, programs in self.graph.settings.items()}
        for use in self.library_uses.uses:
            steps = [as_taken(step, self.branches) for step in steps_of_use(use)]
            if isinstance(use.value, Call):
                # The call stands for the name that is called.
                del steps[-2:-1]
            settings = common[use.unit.path]
            for step in steps:
                named = step.base if isinstance(step, Call) else step
                key = (named.names, getattr(named, "name", ""), settings)
                if key not in groups:
                    variables = {**self.variables, **{variable.name: variable.value for variable in settings}}
                    groups[key] = _UsesOfOneName(named, variables, [])
                groups[key].uses.append(_NamedUse(use, step, groups[key].variables))
        return list(groups.values())


def names_in_rules(cases: Sequence[Case]) -> set[str]:
    """Return all the names that the cases' rules look for."""
    names: set[str] = set()
    for case in cases:
        if case.use_rule:
            names.update(name for rule in case.use_rule.walk() for name in rule.names)
    return names


def judge_example(case: Case, example: Example, facts: ApiFacts) -> Certainty:
    """Return whether an example meets its case's bug, on a side with the packages of the case's report."""
    source = Source([Unit(Path("/example/example.py"), example.code)])
    graph = ImportGraph(source, ())
    uses = read_uses(graph, wanted=names_in_rules([case]))
    installed = [need.name for need in case.reported.packages]
    return TeamCode(source, graph, uses, facts, installed=installed).exposure(case).certainty


def _likeliest(options: Sequence[Exposure]) -> Exposure:
    """Return the highest certainty, with the lines of all the options that have it."""
    highest = max(option.certainty for option in options)
    with_lines = [option for option in options if option.certainty == highest and option.lines]
    exact = [option for option in with_lines if not option.is_vague]
    lines = [line for option in exact or with_lines for line in option.lines]
    return Exposure(highest, lines, is_vague=not exact)


def _asks_only_for_a_package(rule: UseRule) -> bool:
    """Return whether any use of a package meets the rule, as with `keras.*`."""
    is_about_a_value = any(part.arguments or part.on for part in rule.walk())
    return not is_about_a_value and all(name.partition(".")[2] == "*" for name in rule.names)


def _once_each(lines: Iterable[LineOfCode]) -> list[LineOfCode]:
    """Return each line once, with the first of its spans."""
    by_line: dict[object, LineOfCode] = {}
    for line in lines:
        by_line.setdefault(line.location.whole_line(), line)
    return list(by_line.values())


def _contains(path: Path, text: str) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text.encode()) >= 0
    except (OSError, ValueError):
        return False
