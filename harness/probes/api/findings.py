"""The two sides' answers, to findings and to a count of what was checked. Pure."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.names.reading import steps_of
from harness.analysis.names.values import Assignment, Attribute, Call, Library, Starred
from harness.comparison.api_asking import Answer
from harness.core.text import shortened
from harness.formats.gate import Category, Finding, UseCounts

MOST_REASONS = 4
SWALLOWED = (
    "A handler for every exception hides this failure. Check that the code may skip the rest of its block."
)
ABSORBED = "It takes any keyword now, so it may refuse this one later, or ignore it. Check its documentation."
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[A-Z`'\"])")
_REPLACES = re.compile(
    r"\binstead\b|\b(?:renamed|moved) (?:to|as)\b|\breplaced (?:by|with)\b|\bin favou?r of\b|\b[Uu]se [`'\":]"
    r"|\b[Uu]se [\w.]*[._(=]\w|\b[Pp]lease use\b|\bInstructions for updating\b"
)


# The old side's and the new side's.
Answers = tuple[Answer, Answer]


@dataclass
class _Told:
    """What is told of one name in one list. `reasons` has the first place of each."""

    possible: str | None
    places: dict[str, None] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    replacements: dict[str, None] = field(default_factory=dict)


@dataclass
class UseJudge:
    """The old side takes the branches `before`, and the new side those `after`."""

    before: Branches
    after: Branches
    assigned: Collection[Assignment]
    strict: bool
    _told: dict[tuple[Category, str], _Told] = field(default_factory=dict)
    _counts: Counter[str] = field(default_factory=Counter)

    def judge(self, use: Use, sides: Iterable[Callable[[Library], Answers]]) -> None:
        """Each of the `sides` gives the answers under the variables of one program that runs this use."""
        counts = {self._judged(use, answers_to) for answers_to in sides}
        self._counts[next(one for one in ("guarded", "unresolved", "checked") if one in counts)] += 1

    def counts(self, untyped: int) -> UseCounts:
        counts = self._counts
        not_checked = counts["guarded"] + counts["unresolved"]
        return UseCounts(
            checked=counts["checked"], not_checked=not_checked, guarded=counts["guarded"], untyped=untyped
        )

    def findings(self, masked: Callable[[str], str], log: str | None) -> list[tuple[Category, Finding]]:
        found = []
        for (category, name), told in self._told.items():
            reasons = [
                f"{said} ({place})" if len(told.reasons) > 1 else said for said, place in told.reasons.items()
            ]
            finding = Finding(
                kind="api",
                name=name,
                before="passed",
                after="warns"
                if category == "deprecated"
                else "unsure"
                if told.possible == ABSORBED
                else "failed",
                reason=masked("; ".join(reasons[:MOST_REASONS]) + "; …" * bool(reasons[MOST_REASONS:])),
                used_at=list(told.places),
                replacement=masked(" ".join(told.replacements)) or None,
                possible=told.possible,
                log=log,
            )
            found.append((category, finding))
        return found

    def _judged(self, use: Use, answers_to: Callable[[Library], Answers]) -> str:
        steps = [(step, *answers_to(step)) for step in steps_of(use)]
        if not self.after.surely(use.guard.condition):
            return "guarded"
        has_a_failure = any("failed" in (old.state, new.state) for _, old, new in steps)
        # What the old side would make of a line says nothing if it never gets there.
        is_new_code = has_a_failure and use.is_reached(self.before) is False
        for step, old, new in steps:
            if new.state == "failed" and (old.state == "passed" or (is_new_code and _is_certain(step, new))):
                protection = use.against(new.kinds, self.after)
                is_patched = isinstance(step, Attribute) and any(one.may_give(step) for one in self.assigned)
                if protection == "guarded" or is_patched:
                    return "guarded"
                hints = _hints(step, old, new, [one for _, one, _ in steps])
                self._tell(
                    "introduced",
                    use,
                    old.name or new.name,
                    new.said,
                    hints,
                    SWALLOWED if protection != "none" else None,
                )
                return "checked"
            if new.state == "failed" or (old.state == "failed" and not is_new_code):
                return "unresolved"
        warnings = [(old, new) for _, old, new in steps if new.warned]
        _, old, new = steps[-1]
        absorbed = [name for name in new.absorbed if name not in old.absorbed and old.state == "passed"]
        if (warnings or absorbed) and not use.is_reached(self.after):
            return "guarded"
        if warnings and not any(old.warned for _, old, _ in steps):
            before, after = warnings[0]
            self._tell("deprecated", use, before.name or after.name, after.warned, [after.warned], None)
        if absorbed:
            said = f"It no longer has a parameter {absorbed[0]!r}."
            self._tell("introduced", use, old.name, said, [old.keyword_hints.get(absorbed[0], "")], ABSORBED)
        return "checked" if new.state == "passed" and not new.absorbed else "unresolved"

    def _tell(
        self, category: Category, use: Use, name: str, said: str, hints: Sequence[str], possible: str | None
    ) -> None:
        key = ("unrelated" if possible and not self.strict else category, name)
        told, place = self._told.setdefault(key, _Told(possible)), use.unit.place(use.line)
        told.places[place], told.possible = None, told.possible if possible else None
        if (said := shortened(said)) not in told.reasons:
            told.reasons[said] = place
            told.replacements |= dict.fromkeys(filter(None, [replacement_in(hints)]))


def _is_certain(step: Library, failure: Answer) -> bool:
    """Return whether a failure stands without the old side's proof that the question was the right one.

    A constructor may fail for what the probe lacks, a bare name may be IPython's, and an instance may be of
    a subclass.
    """
    if isinstance(step, Call):
        return "TypeError" in failure.kinds
    if isinstance(step, Starred):
        return False
    return bool(step.names) or (isinstance(step, Attribute) and isinstance(step.base, Call))


def replacement_in(texts: Iterable[str]) -> str | None:
    """The first sentence that says what to use instead."""
    sentences = (one for text in texts for one in _SENTENCE.split(" ".join(text.split())))
    return next(
        (shortened(one) for one in sentences if _REPLACES.search(one) and not one.startswith("Got ")), None
    )


def _hints(step: Library, old: Answer, new: Answer, olds: Sequence[Answer]) -> list[str]:
    """A call that lost a keyword is not mended by what replaces another keyword."""
    if isinstance(step, Call):
        about: Mapping[str, str] = old.keyword_hints
        own = [about[name] for name in about if re.search(rf"\b{name}\b", new.said)]
        named = [name for name in step.arguments.keywords if re.search(rf"\b{name}\b", new.said)]
        warned = [old.warned] if all(name in old.warned for name in named) else []
        return [new.said, *warned, *own]
    return [new.said, new.hint, old.warned, old.hint, *(one.warned for one in olds)]
