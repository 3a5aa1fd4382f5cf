"""Gives findings the replacements that were tried, in place of the hints that their libraries gave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.comparison.comparison import Comparison
from harness.comparison.finding import Finding
from harness.formats.gate import FindingRecord
from harness.formats.places import place_text
from harness.formats.replacements import Replacement
from harness.gate.advice.asking import AdviceInquiry, NameSurvey, surveys_of, try_candidates
from harness.gate.advice.between import ReleasesBetween
from harness.gate.advice.judging import replacements_from
from harness.gate.advice.offers import offers_in
from harness.gate.advice.subjects import AdviceSubject, SubjectFinder
from harness.gate.advice.wording import (
    NOT_TRIED,
    steps_for,
    with_untried_advice_marked,
    without_advice,
    without_failed_advice,
)
from harness.gate.causes.grouping import groups_of
from harness.gate.causes.suspects import Suspects
from harness.probes.api.replacements import replacement_in

MOST_SUBJECTS = 200
MOST_OFFERS = 6
_QUOTED_WARNING = re.compile(r"\bside warn(?:s|ed)\b")


def with_tried_advice(
    findings: Sequence[Finding],
    comparison: Comparison,
    between: ReleasesBetween | None = None,
) -> list[Finding]:
    """Return the findings with their replacements.

    With `between`, other releases are asked about what blocks and has no hint.
    """
    adviser = _Adviser(comparison, between)
    subjects = adviser.subjects_by_position(findings)
    hints: dict[AdviceSubject, list[str]] = {}
    for position, own_subjects in subjects.items():
        for subject in own_subjects:
            hints.setdefault(subject, []).extend(_hints_of(findings[position], subject))
    blocking = [position for position in subjects if findings[position].category == "introduced"]
    replacements = adviser.replacements(hints, {subject for at in blocking for subject in subjects[at]})

    advised = []
    for position, finding in enumerate(findings):
        own = [found for subject in subjects.get(position, ()) for found in replacements.get(subject, ())]
        advised.append(_advised(finding, [_masked(found, comparison) for found in own]))
    return with_checked_reasons(advised)


def with_earlier_advice(findings: Sequence[Finding], earlier: Sequence[FindingRecord]) -> list[Finding]:
    """Return the findings with the replacements that the last gate has tried for them, as --failed does."""
    records = {(record.kind, record.name): record for record in earlier}
    advised = []
    for finding in findings:
        record = records.get((finding.kind.name, finding.name))
        is_unchanged = record and record.rerun and record.rerun.error == finding.error.text
        advised.append(_advised(finding, record.replacements if record and is_unchanged else []))
    return with_checked_reasons(advised)


def with_checked_reasons(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings without the advice in their reasons that fails. Several may quote one hint."""
    tried = [replacement for finding in findings for replacement in finding.replacements]
    bugs = [finding for finding in findings if finding.kind.is_known_bug and finding.after == "reproduced"]
    places_of_bugs = tuple(f"{place_text(location)} " for bug in bugs for location in bug.locations)
    checked = []
    for finding in findings:
        lines = without_failed_advice(finding.reason, tried).split("\n")
        for position, line in enumerate(lines):
            if not finding.kind.reason_is_an_account or not _QUOTED_WARNING.search(line):
                continue
            # A known bug's workaround is proved, and the library's own hint is often what leads into the bug.
            if line.startswith(places_of_bugs):
                lines[position] = without_advice(line)
            else:
                lines[position] = with_untried_advice_marked(line, tried)
        checked.append(replace(finding, reason="\n".join(lines)))
    return checked


@dataclass(frozen=True)
class _Adviser:
    comparison: Comparison
    between: ReleasesBetween | None

    def subjects_by_position(self, findings: Sequence[Finding]) -> dict[int, list[AdviceSubject]]:
        """Return the subjects of each finding that is worth a trial, by its position."""
        finder = SubjectFinder(self.comparison.code)
        broken = [finding for finding in findings if finding.category == "introduced"]
        by_identity: dict[int, list[AdviceSubject]] = {}
        for group in groups_of(broken, accepted=self.comparison.session.settings.accept):
            if group.accepted is None:
                by_identity |= _subjects_in_one_cause(group.findings, finder)
        is_blocked = bool(by_identity)
        for finding in findings:
            is_a_hinting_warning = finding.category == "deprecated" and finding.replacement
            if is_a_hinting_warning and (is_blocked or not self._loads_a_framework(finding)):
                by_identity[id(finding)] = finder.subjects_of(finding)
        return {
            at: by_identity[id(finding)] for at, finding in enumerate(findings) if id(finding) in by_identity
        }

    def replacements(
        self, hints: Mapping[AdviceSubject, list[str]], blocking: set[AdviceSubject]
    ) -> dict[AdviceSubject, list[Replacement]]:
        subjects = list(hints)[:MOST_SUBJECTS]
        if not subjects:
            return {}
        with self.comparison.session.activity.step("trying replacements"):
            named = [subject for subject in subjects if subject.name]
            surveys = dict(zip(named, surveys_of(named, self.comparison.old, self.comparison), strict=True))
            inquiries = [
                _inquiry(subject, surveys.get(subject, NameSurvey()), hints[subject]) for subject in subjects
            ]
            found = self._tried(inquiries)
            unanswered = [
                inquiry
                for inquiry in inquiries
                if inquiry.subject in blocking and _needs_a_hint(inquiry, found[inquiry.subject])
            ]
            return found | self._tried(self._with_hints_from_between(unanswered))

    def _tried(self, inquiries: Sequence[AdviceInquiry]) -> dict[AdviceSubject, list[Replacement]]:
        replies = try_candidates(inquiries, self.comparison)
        return {
            inquiry.subject: replacements_from(inquiry, reply)
            for inquiry, reply in zip(inquiries, replies, strict=True)
        }

    def _with_hints_from_between(self, inquiries: Sequence[AdviceInquiry]) -> list[AdviceInquiry]:
        """Return those of the inquiries for which a release between the sides has a hint."""
        if not self.between:
            return []
        by_package: dict[str, dict[AdviceSubject, NameSurvey]] = {}
        for inquiry in inquiries:
            if package := self._package_that_moved(inquiry.subject):
                by_package.setdefault(package, {})[inquiry.subject] = inquiry.old
        hinted = []
        for package, surveys in by_package.items():
            for subject, found in self.between.hints(package, list(surveys)).items():
                hinted.append(
                    replace(_inquiry(subject, surveys[subject], [found.hint]), said_by=found.said_by)
                )
        return hinted

    def _package_that_moved(self, subject: AdviceSubject) -> str | None:
        old = self.comparison.old.versions
        new = self.comparison.new.versions
        suspects = Suspects(self.comparison, {})
        owners = {owner for name in subject.modules or [subject.name] for owner in suspects.owners(name)}
        moved = [name for name in owners if name in old and new.get(name, old[name]) != old[name]]
        return moved[0] if len(moved) == 1 else None

    def _loads_a_framework(self, finding: Finding) -> bool:
        """Return whether a trial may take seconds, which a gate that passes is spared."""
        facts = self.comparison.session.facts
        packages = Suspects(self.comparison, {}).owners(finding.name)
        # Keras loads whichever framework is installed.
        return not packages.isdisjoint([*facts.frameworks, *facts.api.aliases.values()])


def _subjects_in_one_cause(
    findings: Sequence[Finding], finder: SubjectFinder
) -> dict[int, list[AdviceSubject]]:
    """Return the subjects by the identities of the findings. What reading has found says most."""
    read = [finding for finding in findings if finding.library_name]
    names = [finding.name for finding in read]
    # `from a import b` fails for the module too, and the name says more.
    read = [finding for finding in read if not any(name.startswith(f"{finding.name}.") for name in names)]
    subjects = {id(finding): own for finding in read if (own := finder.subjects_of(finding))}
    if subjects:
        return subjects
    for finding in findings:
        if own := finder.subjects_of(finding):
            return {id(finding): own}
    for finding in findings:
        if not finding.kind.is_known_bug and _offers_a_dotted_name(finding):
            return {id(finding): [finder.bare_error(finding)]}
    return {}


def has_a_hint(finding: Finding) -> bool:
    return bool(_hints_of(finding, AdviceSubject()))


def _offers_a_dotted_name(finding: Finding) -> bool:
    return any("." in offer.name for hint in _hints_of(finding, AdviceSubject()) for offer in offers_in(hint))


def _hints_of(finding: Finding, subject: AdviceSubject) -> list[str]:
    """Return the sentences in a finding's error that say what to use instead of this subject."""
    texts = [*finding.error.printed.split("\n"), finding.replacement or ""]
    if subject.keyword:
        texts = [text for text in texts if re.search(rf"\b{subject.keyword}\b", text)]
    return list(filter(None, (replacement_in([text]) for text in texts)))


def _inquiry(subject: AdviceSubject, old: NameSurvey, hints: Sequence[str]) -> AdviceInquiry:
    sentences = [*hints, *(replacement_in([text]) for text in old.hints)]
    distinct = list(dict.fromkeys(filter(None, sentences)))
    offers = [offer for hint in distinct for offer in offers_in(hint)]
    return AdviceInquiry(subject, old, distinct, offers[:MOST_OFFERS])


def _needs_a_hint(inquiry: AdviceInquiry, found: Sequence[Replacement]) -> bool:
    is_settled = any(other.basis != "guess" or other.outcome == "same-values" for other in found)
    return inquiry.old.is_there and not is_settled


def _masked(replacement: Replacement, comparison: Comparison) -> Replacement:
    masked = comparison.session.secrets.masked
    fields = ("new", "before", "after", "detail", "hint")
    return replacement.model_copy(update={name: masked(getattr(replacement, name)) for name in fields})


def _advised(finding: Finding, replacements: Sequence[Replacement]) -> Finding:
    """Return the finding with these replacements. Without any, its library's hint is marked as not tried."""
    if distinct := list(dict.fromkeys(replacements)):
        steps = steps_for(distinct, finding.error.printed)
        return replace(finding, replacements=distinct, replacement=" ".join(steps) or None)
    if finding.replacement:
        return replace(finding, replacement=f"{NOT_TRIED} {finding.replacement}")
    return finding
