"""Finding what a library says to use in place of a name or an argument. It runs nothing."""

import re
from collections.abc import Iterable, Sequence

from harness.analysis.names.values import Call, LibraryValue
from harness.comparison.api_questions import Answer
from harness.core.text import shortened

_END_OF_A_SENTENCE = re.compile(r"(?<=[.!?])(?:\s+(?=[A-Z`'\"])|\)(?: \(|$))")
_REPLACES = re.compile(
    r"\binstead\b|\b(?:renamed|moved) (?:to|as)\b|\breplaced (?:by|with)\b|\bin favou?r of\b|\b[Uu]se [`'\":]"
    r"|\b[Uu]se [\w.]*[._(=]\w|\b[Pp]lease use\b|\bInstructions for updating\b"
    r"|\b[Uu]se the (?:function ?|parameter )?[`'\"]|\bUse one of\b"
)


def replacement_in(texts: Iterable[str]) -> str | None:
    """Return the first sentence that says what to use instead."""
    for text in texts:
        for sentence in advice_in(" ".join(text.split())):
            return shortened(sentence)
    return None


def advice_in(text: str) -> list[str]:
    """Return the sentences that say what to use instead, as they stand in the text."""
    sentences = [sentence for line in text.split("\n") for sentence in _END_OF_A_SENTENCE.split(line)]
    return [
        sentence for sentence in sentences if _REPLACES.search(sentence) and not sentence.startswith("Got ")
    ]


def hints_about(step: LibraryValue, old: Answer, new: Answer, old_answers: Sequence[Answer]) -> list[str]:
    """Return the texts that may name the replacement for a step that fails, the likeliest first.

    `old_answers` are the old side's to all steps of the same use.
    """
    if not isinstance(step, Call):
        return [new.message, new.hint, old.warned, old.hint, *(answer.warned for answer in old_answers)]
    # A call that lost a keyword is not mended by what replaces another keyword.
    refused = [keyword for keyword in step.arguments.keywords if _has_word(new.message, keyword)]
    hints = [new.message]
    if all(keyword in old.warned for keyword in refused):
        hints.append(old.warned)
    return hints + [hint for keyword, hint in old.keyword_hints.items() if _has_word(new.message, keyword)]


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"\b{word}\b", text))
