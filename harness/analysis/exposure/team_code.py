"""Whether a team's code can meet a case's bug, and on which lines."""

import mmap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path

from harness.analysis.exposure.value_rules import ValueJudge, is_named, least, qualified
from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.choices import as_taken
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.names.reading import LibraryUses, read_uses, steps_of
from harness.analysis.names.values import Call, Library, Value
from harness.analysis.source.reading import Source, Unit
from harness.core.facts import ApiFacts
from harness.core.model import Case
from harness.core.patterns import spans
from harness.core.text import shortened
from harness.core.use_rules import Certainty, Example, UseRule

NO, MAYBE, YES = Certainty
MOST_PLACES = 5
# Uses of one name, under the variables with which their files run.
_Group = tuple[Library, Mapping[str, str], list[tuple[Use, Library]]]


@dataclass(frozen=True)
class Exposure:
    """Each of the `places` is followed by its line of code."""

    certainty: Certainty
    places: Sequence[str] = ()


@dataclass
class TeamCode:
    """`variables`, `installed` and `branches` are the new side's. The sides agree on `agreed` models."""

    source: Source
    graph: ImportGraph
    library_uses: LibraryUses
    facts: ApiFacts
    variables: Mapping[str, str] = field(default_factory=dict)
    installed: Collection[str] = ()
    agreed: Collection[Path] = ()
    branches: Branches = field(default_factory=Branches)
    _found: dict[str, list[str]] = field(default_factory=dict, init=False)

    def exposure(self, case: Case) -> Exposure:
        if case.use_rule:
            return self._judged(case.use_rule)
        places = list(self.source.matches(case.uses))
        return Exposure(Certainty.of(bool(places) or not case.uses), places[:MOST_PLACES])

    def _judged(self, rule: UseRule) -> Exposure:
        if rule.names:
            return self._searched(rule)
        found = [self._judged(one) for one in rule.all_of]
        if rule.source:
            places = self._places_of(rule.source)
            found.append(Exposure(Certainty.of(bool(places)), places))
        if options := [self._judged(one) for one in rule.any_of]:
            best = max(one.certainty for one in options)
            found.append(
                Exposure(best, [place for one in options if one.certainty == best for place in one.places])
            )
        certainties = [one.certainty for one in found] + [
            self._judged(one).certainty.negated() for one in rule.unless
        ]
        everywhere = {
            one.name: one.value for some in self.graph.settings.values() for each in some for one in each
        }
        certainty = qualified(
            rule, least([*certainties, self._of_project(rule, {**self.variables, **everywhere})])
        )
        places = next((list(one.places) for one in found if one.places and certainty), [])
        return Exposure(certainty, list(dict.fromkeys(places))[:MOST_PLACES])

    def _searched(self, rule: UseRule) -> Exposure:
        """Return the uses that come nearest. One behind a check that has no answer may never run."""
        found: dict[Certainty, list[Use]] = {NO: []}
        for use, step, variables in self._uses_named(rule.names):
            judge = ValueJudge(
                self._aliases(variables),
                partial(self._of_project, variables=variables),
                self._given_names,
                self.branches,
            )
            certainty = judge.judge(rule, step)
            if certainty == YES and not rule.surely and not use.is_reached(self.branches):
                certainty = MAYBE
            found.setdefault(certainty, []).append(use)
        nearest = sorted(
            found[max(found)] if max(found) else [],
            key=lambda use: (use.unit.path, use.unit.cell or 0, use.line),
        )
        return Exposure(max(found), list(dict.fromkeys(map(_place, nearest[: MOST_PLACES * 4]))))

    def _of_project(self, rule: UseRule, variables: Mapping[str, str]) -> Certainty:
        found = [YES]
        if rule.source:
            found.append(Certainty.of(bool(self._places_of(rule.source))))
        if rule.sets:
            found.append(
                Certainty.of(
                    any(fnmatchcase(f"{name}={value}", rule.sets) for name, value in variables.items())
                )
            )
        if rule.installed:
            found.append(Certainty.of(rule.installed in self.installed))
        if rule.model:
            models = [one for one in self._models(rule.model) if one not in self.agreed or not rule.holds]
            found.append(Certainty.of(any(not rule.holds or _holds(one, rule.holds) for one in models)))
        if rule.agreed:
            agree = [one in self.agreed for one in self._models(rule.agreed)]
            found.append(NO if not any(agree) else YES if all(agree) else MAYBE)
        return min(found)

    def _places_of(self, pattern: str) -> list[str]:
        if pattern not in self._found:
            self._found[pattern] = list(self.source.matches([pattern]))
        return self._found[pattern]

    def _models(self, pattern: str) -> list[Path]:
        return [one for one in {*self.source.models, *self.agreed} if spans(pattern, one.name)]

    def _given_names(self, pattern: str) -> list[Value]:
        calls = (step.arguments for _, step, _ in self._uses_named([pattern]) if isinstance(step, Call))
        return [one.keywords.get("name") for one in calls if "name" in one.keywords or one.more_keywords]

    def _uses_named(self, patterns: Sequence[str]) -> Iterator[tuple[Use, Library, Mapping[str, str]]]:
        for named, variables, uses in self._groups:
            if is_named(patterns, named, self._aliases(variables)):
                yield from (
                    (use, step, variables) for use, step in uses if use.is_reached(self.branches) is not False
                )

    def _aliases(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        switched = [
            one
            for name, one in self.facts.switches.items()
            if variables.get(name, "").lower() in ("1", "true")
        ]
        return {**self.facts.aliases, **{alias: name for one in switched for alias, name in one.items()}}

    @cached_property
    def _groups(self) -> list[_Group]:
        """A name that is called stands for its call."""
        groups: dict[object, _Group] = {}
        common = {path: frozenset.intersection(*programs) for path, programs in self.graph.settings.items()}
        for use in self.library_uses.uses:
            steps = [as_taken(step, self.branches) for step in steps_of(use)]
            settings = common[use.unit.path]
            for step in steps[:-2] + steps[-1:] if isinstance(use.value, Call) else steps:
                named = step.base if isinstance(step, Call) else step
                if (key := (named.names, getattr(named, "name", ""), settings)) not in groups:
                    groups[key] = (named, {**self.variables, **{one.name: one.value for one in settings}}, [])
                groups[key][2].append((use, step))
        return list(groups.values())


def names_in_rules(cases: Sequence[Case]) -> set[str]:
    return {name for case in cases if case.use_rule for rule in case.use_rule.walk() for name in rule.names}


def judged_example(case: Case, example: Example, facts: ApiFacts) -> Certainty:
    """On a side that has the packages of the case's report."""
    source = Source([Unit(Path.cwd() / "example.py", example.code)])
    graph = ImportGraph(source, ())
    uses = read_uses(graph, wanted=names_in_rules([case]))
    installed = [need.name for need in case.reported.packages]
    return TeamCode(source, graph, uses, facts, installed=installed).exposure(case).certainty


def _place(use: Use) -> str:
    line = use.unit.text.split("\n")[use.line - 1 :][:1]
    return f"{use.unit.place(use.line)}: {shortened(''.join(line), 120)}"


def _holds(path: Path, text: str) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text.encode()) >= 0
    except (OSError, ValueError):
        return False
