"""Reads the names, keywords and values that a library's hint offers. It runs nothing."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

_ADVISING_VERB = re.compile(
    r"\b(?:[Uu]se|using|(?:renamed|moved) (?:to|as)|replaced (?:by|with)|in favou?r of)\b(?: the\b)?"
)
_DOTTED = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_TOKEN = re.compile(
    rf"""`+(?P<ticked>[^`]+)`+
    | (?<!\w)['"](?P<quoted>[^'"\s]+)['"]
    | (?<![\w.])(?:e\.g|i\.e)\b
    | (?P<bare>(?:(?<=\s)\.|(?<!\w)){_DOTTED}(?:\([^()]*\)(?:\.\w+)?|=(?:'[^']*'|"[^"]*"|\w+))?)""",
    re.VERBOSE,
)
_NAME = re.compile(rf"(?P<minus>-)?[~.]?(?P<name>{_DOTTED})(?:\((?P<arguments>[^()]*)\))?")
_KEYWORD = re.compile(r"(?P<name>\w+)=(?P<value>.*)")
_ONLY_PLACEHOLDERS = re.compile(r"[A-Za-z_., …]*")
# After a plain word, these show that it is a name.
_ENDS_A_NAME = re.compile(r"\s*(?:instead|parameter|argument|keyword|method|function|\.?$)")


@dataclass(frozen=True)
class Offer:
    """One thing that the sentence `hint` says to use: a `name`, a literal `value`, or a keyword with both."""

    hint: str
    name: str = ""
    value: str | None = None
    is_negated: bool = False
    # It stands in quotes or backticks, so that it is no word of the sentence.
    is_marked: bool = False
    # The hint calls it with arguments of its own, which the team's call does not have.
    has_own_arguments: bool = False


def offers_in(hint: str) -> list[Offer]:
    """Return what a sentence offers. What it names before its verb is what goes away."""
    verb = _ADVISING_VERB.search(hint)
    return list(dict.fromkeys(_offers_from(hint, verb.end() if verb else 0)))


def before_the_advice(message: str) -> str:
    """Return the part of a message that says what is wrong."""
    return _ADVISING_VERB.split(message)[0]


def _offers_from(hint: str, start: int) -> Iterator[Offer]:
    for token in _TOKEN.finditer(hint, start):
        text = token["ticked"] or token["quoted"] or token["bare"]
        if not text:
            continue
        is_marked = not token["bare"]
        follows_the_verb = start and not hint[start : token.start()].strip()
        is_a_word = text.isalpha() and not (follows_the_verb and _ENDS_A_NAME.match(hint, token.end()))
        if is_a_word and not is_marked:
            continue
        if name := _NAME.fullmatch(text):
            has_own_arguments = not _ONLY_PLACEHOLDERS.fullmatch(name["arguments"] or "")
            yield Offer(hint, name["name"], None, bool(name["minus"]), is_marked, has_own_arguments)
        elif keyword := _KEYWORD.fullmatch(text):
            yield Offer(hint, keyword["name"], _as_a_literal(keyword["value"]), is_marked=is_marked)
        elif value := _as_a_literal(text):
            yield Offer(hint, value=value, is_marked=is_marked)


def _as_a_literal(text: str) -> str | None:
    try:
        return repr(ast.literal_eval(text))
    except (SyntaxError, ValueError, TypeError):
        return None
