"""Asks about the methods that reading could not type, with the classes that the old side's run has shown.

It does so for the lines that the new side's run never got through, since an earlier one failed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.analysis.names.definitions import Use
from harness.analysis.names.values import Attribute, Call, Imported, Instance, LibraryValue
from harness.analysis.questions import Questions
from harness.analysis.variables import undisputed_variables
from harness.comparison.api_questions import Answer, ask
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.going_on.stepping import SeenClass
from harness.formats.gate import FindingRecord
from harness.formats.places import place_text
from harness.probes.api.findings import UseJudge
from harness.probes.interface import Probe
from harness.probes.shared_kinds import LATER

SUBJECT = "further uses of libraries"
# A use with each of the names under which its value's class may be found, the likeliest first.
_Retyped = Sequence[Use]


class SeenClasses(Probe):
    """Finds the methods and arguments that the new side refuses on values of a class that was seen."""

    kind = LATER
    follows_up = True

    def compare(self, comparison: Comparison) -> Evaluation:
        # A search runs no script or test beside this, and so takes what the whole gate has seen.
        seen: list[SeenClass] = comparison.workbench.once(SeenClass, list)
        named: set[str] = comparison.workbench.once(SeenClasses, set)
        if comparison.only is not None:
            wanted = [
                found for found in seen if place_text(found.location) in named.intersection(comparison.only)
            ]
            return Evaluation(list(_findings_on(wanted, comparison)))

        evidence = comparison.evidence
        broken = evidence.findings_in("introduced")
        broken_lines = {location.whole_line() for finding in broken for location in finding.locations}
        unnamed = [found for found in evidence.seen_classes if found.location not in broken_lines]
        findings = list(_findings_on(unnamed, comparison))
        seen += unnamed
        named.update(finding.name for finding in findings)
        return Evaluation(findings)

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Find nothing, since the script or the test itself fails there once what came before is mended."""
        return Evaluation()


def _findings_on(seen: Sequence[SeenClass], comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding for each line at which the new side refuses what was asked of one of these classes."""
    retyped = _retyped_uses(seen, comparison)
    if not retyped:
        return
    with comparison.session.activity.step("checking the lines that a failure kept from running"):
        answers = _ask_both_sides([use.value for uses in retyped for use in uses], comparison)
    if answers is None:
        return
    pairs, old_log, log = answers
    by_line: dict[str, Finding] = {}
    for uses in retyped:
        use = next((use for use in uses if pairs[use.value.start][1].state == "passed"), None)
        if use is None:
            continue
        branches = comparison.new_branches()
        judge = UseJudge(branches, branches, comparison.code.library_uses.assigned, strict=False)
        judge.judge(use, [pairs.__getitem__])
        for finding in judge.findings(comparison.session.secrets.masked, lambda *_: (old_log, log)):
            if finding.category == "introduced":
                name = place_text(use.location)
                by_line.setdefault(
                    name, replace(finding, kind=LATER, name=name, reason=f"{name}  {finding.reason}")
                )
    yield from by_line.values()


def _retyped_uses(seen: Sequence[SeenClass], comparison: Comparison) -> list[_Retyped]:
    """Return the code's uses of these attributes, each as a use of the class that it was seen on."""
    if not seen:
        return []
    by_place: dict[object, list[SeenClass]] = {}
    for found in seen:
        by_place.setdefault((found.location, found.attribute), []).append(found)
    retyped: list[_Retyped] = []
    for use in comparison.code.uses_of_attributes({found.attribute for found in seen}):
        attribute = use.value.base if isinstance(use.value, Call) else use.value
        # A dotted name of a library has been asked about as it stands.
        if isinstance(attribute, Attribute) and not attribute.names:
            for found in by_place.get((use.location.whole_line(), attribute.name), ()):
                retyped.append([_on_an_instance(use, attribute, Imported(*name)) for name in found.names])
    return retyped


def _on_an_instance(use: Use, attribute: Attribute, cls: Imported) -> Use:
    member = Instance(cls).attribute(attribute.name)
    if isinstance(use.value, Call):
        return use._replace(value=Call(member, use.value.arguments), steps=2)
    return use._replace(value=member, steps=1)


def _ask_both_sides(
    values: Sequence[LibraryValue], comparison: Comparison
) -> tuple[Mapping[LibraryValue, tuple[Answer, Answer]], str, str] | None:
    """Return both sides' answers about these values and their parts, and both logs. None is no answer."""
    facts = comparison.session.facts.api
    graph = comparison.code.import_graph
    questions = Questions({}, values, facts, undisputed_variables(graph, set(graph.files), facts))
    asked = questions.for_branches(comparison.new_branches())
    old = ask(comparison.prepared(comparison.old), SUBJECT, asked, questions.variables, facts)
    if old.answers is None:
        return None
    new = ask(comparison.prepared(comparison.new), SUBJECT, asked, questions.variables, facts, old.answers)
    if new.answers is None:
        return None
    pairs = list(zip(old.answers, new.answers, strict=True))
    return {value: pairs[index] for value, index in questions.position.items()}, old.job.log, new.job.log
