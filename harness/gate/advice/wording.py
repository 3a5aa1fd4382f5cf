"""Words replacements as steps, and takes out of a quoted message the advice that failed. It runs nothing."""

import re
from collections.abc import Sequence

from harness.formats.replacements import Replacement
from harness.gate.advice.offers import offers_in
from harness.probes.api.replacements import advice_in

NOT_TRIED = "A hint, not tried:"
# Python's own guess, which goes by the spelling alone.
_DID_YOU_MEAN = re.compile(r"\.? ?Did you mean:? '[^']*'\?")
# A hint such as "Please use `x` instead." says no more than the step.
WORDS_OF_A_BARE_HINT = 4
_PROOFS = {
    "same-values": "Tried: it gives the old value.",
    "passes": "Tried: the call works, but what it does was not compared.",
    "exists": "The new side has it, but it was not run.",
}


def steps_for(replacements: Sequence[Replacement], quoted: str) -> list[str]:
    """Return a step for each replacement that the team needs to know of, beside the `quoted` error."""
    steps = []
    for replacement in each_once(replacements):
        is_quoted = replacement.hint.removesuffix("...") in " ".join(quoted.split())
        if replacement.works:
            # Unless values bear it out, the rest of the sentence may matter, as with another unit.
            says_more = len(replacement.hint.split()) > WORDS_OF_A_BARE_HINT
            is_worth_quoting = says_more and replacement.outcome != "same-values"
            is_sound = all(other.works for other in replacements if other.hint == replacement.hint)
            steps.append(
                _working_step(replacement, quotes_the_hint=is_worth_quoting and is_sound and not is_quoted)
            )
        elif replacement.outcome == "not-tried":
            if not is_quoted:
                steps.append(f"{NOT_TRIED} {replacement.hint}")
        elif replacement.outcome != "fails":
            steps.append(_step_with_a_catch(replacement))
        elif is_quoted:
            # The team may meet that hint in a log.
            steps.append(f"Do not use `{replacement.after}`, which the error suggests: {replacement.detail}")
    return list(dict.fromkeys(steps))


def each_once(replacements: Sequence[Replacement]) -> list[Replacement]:
    """Return one replacement for each change of the code. What fails for one call does not work."""
    by_change: dict[tuple[str, str], Replacement] = {}
    for replacement in replacements:
        change = (replacement.before, replacement.after or replacement.hint)
        if change not in by_change or (by_change[change].works and not replacement.works):
            by_change[change] = replacement
    return list(by_change.values())


def without_failed_advice(text: str, replacements: Sequence[Replacement]) -> str:
    """Return a quoted message without the sentences whose advice fails, or gives other values."""
    hints = {failed.hint for failed in replacements if failed.hint and failed.outcome in ("fails", "differs")}
    for sentence in advice_in(text):
        for hint in sorted(hints):
            if hint in sentence:
                text = _without(hint, text)
            # Either of the two may have been cut short.
            elif hint.removesuffix("...") in sentence or hint.startswith(sentence.removesuffix("...")):
                text = _without(sentence, text)
    return _DID_YOU_MEAN.sub("", text)


def with_untried_advice_marked(text: str, replacements: Sequence[Replacement]) -> str:
    """Return a quoted warning with a mark on each sentence of advice that no trial bears out."""
    working = {_last_word(tried.new) for tried in replacements if tried.works and tried.new}
    for sentence in dict.fromkeys(advice_in(text)):
        if working.isdisjoint(_last_word(offer.name) for offer in offers_in(sentence)):
            text = text.replace(sentence, f"{sentence} [this hint was not tried]")
    return text


def without_advice(text: str) -> str:
    """Return a quoted message without any advice, none of which has been tried yet."""
    for sentence in advice_in(text):
        text = _without(sentence, text)
    return _DID_YOU_MEAN.sub("", text)


def _last_word(name: str) -> str:
    return name.partition("=")[0].rpartition(".")[2]


def _without(sentence: str, text: str) -> str:
    """Return the text without a sentence, or without its advice if it also says what is wrong."""
    if not text.partition(sentence)[0].rpartition("\n")[2].strip():
        complaint = re.split(r"(?i)[,;:]? (?:please |instead,? )?use\b", sentence)[0]
        return text.replace(sentence, complaint)
    return text.replace(f" {sentence}", "")


def _working_step(replacement: Replacement, *, quotes_the_hint: bool) -> str:
    if replacement.basis == "signature":
        return _dropping_step(replacement)
    proof = _PROOFS[replacement.outcome]
    if not replacement.before:
        return f"Use `{replacement.after}`, as the error says. {proof}"
    change = f"`{replacement.after}` instead of `{replacement.before}`"
    if replacement.detail:
        change += f", {replacement.detail}"
    if replacement.basis == "guess":
        return f"A guess, by its name: use {change}. {proof}"
    if replacement.basis == "same-object" and replacement.outcome != "same-values":
        return f"Use {change}. Tried: they are one object on the old side, and the new side has it."
    if quotes_the_hint:
        return f"Use {change}. {proof} {replacement.said_by or 'The library'} says: {replacement.hint}"
    if replacement.said_by:
        return f"Use {change}, as {replacement.said_by} advises. {proof}"
    return f"Use {change}. {proof}"


def _dropping_step(replacement: Replacement) -> str:
    reason = "the old side ignored it" if replacement.was_ignored else "it is the old default"
    if replacement.detail:
        reason += f", though {replacement.detail}"
    proof = (
        "The call was not run." if replacement.outcome == "exists" else "Tried: the call works without it."
    )
    return f"Drop `{replacement.before}`: {reason}. {proof}"


def _step_with_a_catch(replacement: Replacement) -> str:
    offer = f"The library offers `{replacement.after}` for `{replacement.before}`"
    if not replacement.hint:
        offer = f"`{replacement.after}` was another name for `{replacement.before}`"
    if replacement.outcome == "other-arguments":
        return f"{offer}, but it needs other arguments: {replacement.detail}"
    if replacement.was_ignored:
        return f"Writing `{replacement.after}` instead changes what the code does: {replacement.detail}."
    return f"{offer}, but it gives another value: {replacement.detail}."
