"""Keeping secrets out of all that is stored or shown: those in URLs, and the values of variables."""

import mmap
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

MASK = "****"
# Masking a shorter piece would garble the text around it.
SHORTEST_SECRET, SHORTEST_FRAGMENT = 8, 4
LONGEST_LINE = 2**20
URL = re.compile(r"[a-z][a-z+]*://[^\s\"']+")

_SECRET_WORDS = (
    r"token(?!iz)|secret|passw|credential|(?<![a-z])(?:(?:api)?key|pass|auth|sig(?:nature)?)(?![a-z])"
)
_USER = re.compile(r"(?<=://)(?!git@)[^/\s]+@")
_QUERY = re.compile(rf"([?&][\w-]{{0,40}}?(?:{_SECRET_WORDS})[\w-]{{0,40}}=)([^&#\s\"'`)]+)", re.IGNORECASE)
_VARIABLES_ALONE = re.compile(r"(?:[\w.-]*:)?\$\{\w+\}(?::\$\{\w+\}|:)?@?")
# As Cloudsmith and Gemfury put one into an index's path.
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{16,}")

_TOOLS_OWN = ("UV_INDEX_", "POETRY_HTTP_BASIC_")

# What was found in dependency files and settings, to what is shown in its place.
_stand_ins: dict[str, str] = {}


def redacted(text: str) -> str:
    """Without credentials in its URLs. One that came from a variable is `${NAME}` again."""
    for secret in sorted(_stand_ins, key=len, reverse=True):
        text = text.replace(secret, _stand_ins[secret])
    text = _USER.sub(lambda found: found[0] if _VARIABLES_ALONE.fullmatch(found[0]) else f"{MASK}@", text)
    return _QUERY.sub(lambda found: found[0] if found[2].startswith("${") else found[1] + MASK, text)


def expanded(line: str, variables: Mapping[str, str]) -> str:
    """With pip's `${NAME}` filled in. What goes into a remote URL is a secret from now on."""

    def filled(text: str) -> str:
        def value_of(found: re.Match[str]) -> str:
            value = variables.get(found[1], found[0])
            in_user = (
                found[1] in variables
                and re.search(r"://[^/]*$", text[: found.start()])
                and re.match(r"[^/]*@", text[found.end() :])
            )
            # uv's and Poetry's own variables hold a password as it is, and pip's may hold it quoted.
            return quote(value, safe="" if found[1].startswith(_TOOLS_OWN) else "%:") if in_user else value

        return re.sub(r"\$\{([A-Za-z0-9_]+)\}", value_of, text)

    for word in re.findall(r"(?:[a-z+]+://|\$\{)[^\s\"']*", line):
        if (url := filled(word)) != word and URL.match(url) and not url.startswith("file:"):
            _stand_ins[url.rstrip("/")] = word.rstrip("/")
            # A user's name is often part of the team's package names, so it is masked with its password only.
            login = re.search(r"://\$\{(\w*(?:USER|LOGIN)\w*)\}:[^/@]+@", word, re.IGNORECASE)
            if login:
                _stand_ins[filled(login[0])] = login[0]
            for name in set(re.findall(r"\$\{(\w+)\}", word)) - {login and login[1]}:
                # A short one is known only by what stands around it.
                edge = "/" * (len(variables.get(name, "")) < SHORTEST_SECRET)
                for value in filter(None, _spellings(variables.get(name, ""))):
                    _stand_ins[edge + value + edge] = f"{edge}${{{name}}}{edge}"
    return filled(line)


def with_credentials(url: str, prefix: str) -> str:
    """Those of the variables PREFIX_USERNAME and PREFIX_PASSWORD, where the URL has none."""
    user, password = (
        f"${{{name}}}" * (name in os.environ) for name in (f"{prefix}_USERNAME", f"{prefix}_PASSWORD")
    )
    if not (user or password) or url != without_user(url):
        return url
    return expanded(url.replace("://", f"://{user}:{password}@", 1), os.environ)


def without_user(url: str) -> str:
    return _USER.sub("", url)


def note_index(url: str) -> None:
    """A token that is written out in its path is a secret from now on."""
    if url.startswith("http"):
        for part in filter(_TOKEN.fullmatch, url.split("/")[3:6]):
            _stand_ins.setdefault(part, MASK)


def looks_secret(name: str, value: str) -> bool:
    is_switch = value.lower() in ("", "0", "1", "true", "false")
    return bool(re.search(_SECRET_WORDS, name, re.IGNORECASE) and not is_switch) or redacted(value) != value


class Secrets:
    """Masks any piece of the values, since programs print them escaped, cut short or line by line."""

    def __init__(self, values: Iterable[str]) -> None:
        long = [one for value in values if len(value) >= SHORTEST_SECRET for one in _spellings(value)]
        self._values = long
        self._pieces = {
            piece
            for value in long
            for start in range(len(value) - SHORTEST_SECRET + 1)
            if (piece := value[start : start + SHORTEST_SECRET]).strip()
        }
        sizes = range(SHORTEST_SECRET - 1, SHORTEST_FRAGMENT - 1, -1)
        starts = [rf"{re.escape(value[:size])}(?=\.\.\.)" for value in long for size in sizes]
        ends = [rf"(?<=\.\.\.){re.escape(value[-size:])}" for value in long for size in sizes]
        self._fragment = re.compile("|".join(starts + ends))

    def occur_in(self, file: Path) -> bool:
        """Return whether the file holds one of the values."""
        if not self._values or not file.stat().st_size:
            return False
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(os.fsencode(value)) >= 0 for value in self._values)

    def masked(self, text: str) -> str:
        text = redacted(text)
        if not self._pieces:
            return text
        parts, end = list[str](), -1
        for start in range(len(text) - SHORTEST_SECRET + 1):
            if text[start : start + SHORTEST_SECRET] in self._pieces:
                parts += [text[max(end, 0) : start], MASK] if start > end else []
                end = start + SHORTEST_SECRET
        text = "".join(parts) + text[max(end, 0) :]
        return self._fragment.sub(MASK, text) if "..." in text else text


class MaskingSink:
    """Passes output on by whole lines, so that no log ever holds a secret, even if the harness is killed."""

    def __init__(self, secrets: Secrets, sink: Callable[[bytes], object]) -> None:
        self._secrets, self._sink, self._rest = secrets, sink, b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pass_on(self._rest)

    def write(self, chunk: bytes) -> None:
        waiting = self._rest + chunk
        end = waiting.rfind(b"\n") + 1 or len(waiting) * (len(waiting) > LONGEST_LINE)
        self._rest = waiting[end:]
        self._pass_on(waiting[:end])

    def _pass_on(self, output: bytes) -> None:
        text = self._secrets.masked(output.decode(errors="surrogateescape"))
        self._sink(text.encode(errors="surrogateescape"))


def restored(line: str, original: str) -> str:
    """With the credentials that `redacted` took out, from the text of the file that has them."""
    for url in URL.findall(original):
        note_index(url)
        for part in (url.rstrip("/"), *re.findall(r"://[^/\s]+@[^/\s]+", url)):
            line = line.replace(redacted(part), part) if MASK in redacted(part) else line
    return line


def _spellings(value: str) -> set[str]:
    return {value, quote(value, safe=""), unquote(value), ascii(value)[1:-1]}
