"""Says what came of each replacement that the new side has tried. It runs nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.core.text import shortened
from harness.formats.replacements import WORKING, Replacement, ReplacementOutcome
from harness.gate.advice.asking import AdviceInquiry, CandidatesReply, SampleRun, TriedCandidate
from harness.guest.advice.samples import OWN_ARGUMENTS

LONGEST_VALUE = 60
LONGEST_ERROR = 200


def replacements_from(inquiry: AdviceInquiry, reply: CandidatesReply | None) -> list[Replacement]:
    """Return what is worth telling: all that the library offers, and what else works if none of that does."""
    if reply is None:
        return [_untried(inquiry, hint) for hint in inquiry.hints[:1]]
    judge = _CandidateJudge(inquiry, reply)
    offered = [judge.judge(tried) for tried in reply.candidates if tried.basis == "library"]
    if not offered:
        offered = [_unknown_hint(inquiry, hint) for hint in inquiry.hints[:1]]
    found = [
        judge.judge(tried)
        for tried in reply.candidates
        if tried.basis != "library" and not tried.warned and judge.has_a_reason(tried)
    ]
    working = [replacement for replacement in found if replacement.works]
    dropping = [replacement for replacement in working if replacement.basis == "signature"]
    if best := min(_working(offered), key=_rank, default=None):
        return [*dropping, best, *(replacement for replacement in offered if not replacement.works)]

    aliases = [replacement for replacement in found if replacement.basis == "same-object"]
    aliases = _working(aliases) or [alias for alias in aliases if alias.outcome == "differs"]
    guesses = sorted((replacement for replacement in working if replacement.basis == "guess"), key=_rank)
    # A guess would only distract from a hint that takes some more work.
    if any(replacement.outcome != "fails" for replacement in offered):
        guesses = [guess for guess in guesses if guess.outcome == "same-values"]
    return [*dropping, *[*aliases, *guesses][:1], *offered]


def _working(replacements: list[Replacement]) -> list[Replacement]:
    return [replacement for replacement in replacements if replacement.works]


def _rank(replacement: Replacement) -> int:
    return WORKING.index(replacement.outcome)


def _untried(inquiry: AdviceInquiry, hint: str) -> Replacement:
    subject = inquiry.subject
    return Replacement(
        name=subject.name,
        keyword=subject.keyword,
        basis="library",
        outcome="not-tried",
        hint=hint,
        said_by=inquiry.said_by,
    )


def _unknown_hint(inquiry: AdviceInquiry, hint: str) -> Replacement:
    """Return the replacement for a hint in which the new side knows no name."""
    offers = [offer for offer in inquiry.offers if offer.hint == hint]
    untried = _untried(inquiry, hint)
    # Other hints may be about a package to install, or about the team's own variables.
    if not inquiry.old.is_there or len(offers) != 1 or f"`{offers[0].name}` instead" not in hint:
        return untried
    name = offers[0].name
    failure = {"new": name, "after": name, "outcome": "fails", "detail": "the new side has no such name"}
    return untried.model_copy(update=failure)


@dataclass(frozen=True)
class _CandidateJudge:
    """Compares the candidates for one subject with what the team's own use gave on the old side."""

    inquiry: AdviceInquiry
    reply: CandidatesReply

    def has_a_reason(self, tried: TriedCandidate) -> bool:
        """Return false for dropping a keyword that may matter, though it leaves a sample alone."""
        return tried.basis != "signature" or self._is_the_old_default() or self._was_ignored()

    def judge(self, tried: TriedCandidate) -> Replacement:
        inquiry = self.inquiry
        subject = inquiry.subject
        outcome, detail = self._outcome(tried)
        basis = "same-object" if tried.new in inquiry.old.aliases else tried.basis
        hint = ""
        if tried.offer is not None:
            offer = inquiry.offers[tried.offer]
            hint = offer.hint
            if offer.has_own_arguments and outcome != "fails":
                return _untried(inquiry, hint)
        if basis == "signature" and self.reply.default not in ("", inquiry.old.default):
            detail = f"the default is now {self.reply.default}"
        if tried.takes_the_object and outcome in WORKING:
            detail = "with the object as its first argument"
        name = inquiry.old.name or subject.name
        return Replacement(
            name=name,
            keyword=subject.keyword,
            new=tried.new,
            before=self._spelled_before(tried),
            after=_as_the_team_would(tried.new, name, subject.spelled),
            basis=basis,
            outcome=outcome,
            detail=detail,
            hint=hint,
            said_by=inquiry.said_by if hint else None,
            was_ignored=self._was_ignored(),
        )

    def _spelled_before(self, tried: TriedCandidate) -> str:
        subject = self.inquiry.subject
        if not subject.keyword:
            return subject.spelled or subject.name
        # The value matters unless the replacement keeps it, or any value was ignored.
        value = "" if tried.new.endswith("=") or self._was_ignored() else self._written_value()
        keyword = f"{subject.keyword}={value or ''}"
        if tried.new and "=" not in tried.new:
            # Another function takes the place of the whole call.
            return f"{subject.spelled or subject.name}({keyword})"
        return keyword

    def _outcome(self, tried: TriedCandidate) -> tuple[ReplacementOutcome, str]:
        if tried.failure:
            return "fails", shortened(tried.failure, LONGEST_ERROR)
        runs = {sample: run for sample, run in tried.runs.items() if not self._breaks_in_any_case(sample)}
        if tried.refusal:
            return "other-arguments", shortened(tried.refusal, LONGEST_ERROR)
        if values := {sample: run.value for sample, run in runs.items() if not run.error}:
            return self._compared(values)
        keyword = self.inquiry.subject.keyword
        # That a keyword refuses a sample says nothing of the team's own value.
        if not runs or (keyword and self._written_value() is None):
            return "exists", ""
        sample, run = next(iter(runs.items()))
        error = shortened(run.error, LONGEST_ERROR)
        return "other-arguments", error if keyword else _for_sample(sample, error)

    def _compared(self, values: Mapping[str, Mapping[str, str]]) -> tuple[ReplacementOutcome, str]:
        old = self.inquiry.old
        # An object may keep a renamed setting under either name, and apply it only when it is used.
        if old.builds_an_object and not self._was_ignored():
            return "passes", ""
        agreeing = []
        differences = []
        for sample, value in values.items():
            before = old.runs[sample].value
            aspects = [name for name in before if name in value and not self._changes_anyway(sample, name)]
            differing = [name for name in aspects if before[name] != value[name]]
            if differing:
                differences.append(_difference(sample, min(differing, key=_is_private), before, value))
            elif aspects and len(aspects) == len(before):
                agreeing.append(sample)
        if differences and agreeing:
            return "differs", f"{differences[0]}; it agrees for {agreeing[0]}"
        if differences:
            return "differs", differences[0]
        return "same-values" if agreeing and not old.builds_an_object else "passes", ""

    def _breaks_in_any_case(self, sample: str) -> bool:
        """Return whether the new side refuses this sample also without the keyword, unlike the old."""
        before = self.inquiry.old.runs_without.get(sample)
        after = self.reply.runs_without.get(sample)
        return bool(before and after and after.error and not before.error)

    def _changes_anyway(self, sample: str, aspect: str) -> bool:
        """Return whether the sides differ in this aspect also without the keyword."""
        before = self.inquiry.old.runs_without.get(sample, SampleRun()).value
        after = self.reply.runs_without.get(sample, SampleRun()).value
        return before.get(aspect) != after.get(aspect)

    def _written_value(self) -> str | None:
        subject = self.inquiry.subject
        return dict(subject.call.keywords).get(subject.keyword) if subject.call else None

    def _is_the_old_default(self) -> bool:
        return self._written_value() == self.inquiry.old.default

    def _was_ignored(self) -> bool:
        old = self.inquiry.old
        if not old.builds_an_object or not old.runs_without or self._is_the_old_default():
            return False
        return all(run.value and run.value == old.runs_without[name].value for name, run in old.runs.items())


def _is_private(aspect: str) -> bool:
    return aspect.startswith("_")


def _difference(sample: str, aspect: str, before: Mapping[str, str], after: Mapping[str, str]) -> str:
    was = shortened(before[aspect], LONGEST_VALUE)
    difference = f"{aspect} was {was}, and becomes {shortened(after[aspect], LONGEST_VALUE)}"
    return _for_sample(sample, difference)


def _for_sample(sample: str, text: str) -> str:
    return text if sample == OWN_ARGUMENTS else f"given {sample}, {text}"


def _as_the_team_would(new: str, name: str, spelled: str) -> str:
    """Return a dotted name with the start that the team gives the old one, such as `np` for `numpy`."""
    if new.startswith("-"):
        return "-" + _as_the_team_would(new[1:], name, spelled)
    start, _, rest = spelled.partition(".")
    meaning = name.removesuffix(f".{rest}")
    if rest and meaning != name and new.startswith(f"{meaning}."):
        return start + new.removeprefix(meaning)
    return new.removeprefix("builtins.")
