"""Keeping secrets out of all that is stored or shown: those in URLs, and the values of variables."""

import mmap
import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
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
_SECRET_NAME = re.compile(rf"{_SECRET_WORDS}|(?<![a-z])(?:pwd?|pin|salt|dsn|keys)(?![a-z])", re.IGNORECASE)
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null")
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


def note_secret(value: str) -> None:
    """Mask this password from now on, wherever it stands. A short one is masked only in a URL."""
    if len(value) >= SHORTEST_SECRET:
        _stand_ins.update(dict.fromkeys(_spellings(value), MASK))


def is_secret_name(name: str) -> bool:
    """Return whether the name of a variable, a key or a file says that it holds a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(_SECRET_NAME.search(words)) and name not in ("PWD", "OLDPWD")


def looks_secret(name: str, value: str) -> bool:
    return (is_secret_name(name) and value.lower() not in _SWITCHES) or redacted(value) != value


@dataclass(frozen=True)
class Secret:
    """One that is not certain may be an ordinary setting. It is masked only where it stands whole."""

    value: str
    is_certain: bool = True

    @property
    def is_masked(self) -> bool:
        """Whether it is more than a switch or a small setting, which any text has by chance."""
        long_enough = self.is_certain or len(self.value) >= SHORTEST_FRAGMENT
        return long_enough and self.value.strip().lower() not in _SWITCHES


def secret_of_variable(name: str, value: str) -> Secret:
    is_random = bool(_TOKEN.search(value)) and not URL.match(value) and not value.startswith("/")
    return Secret(value, is_secret_name(name) or is_random)


def secrets_among(variables: Mapping[str, str]) -> list[Secret]:
    """Return the values of the variables that are named like a secret, other than paths of files."""
    return [
        Secret(value)
        for name, value in variables.items()
        if is_secret_name(name) and not os.path.exists(value)
    ]


class Secrets:
    """Masks any piece of a long secret, since programs print one escaped, cut short or line by line."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self._secrets: set[Secret] = set()
        self._public: set[str] = set()
        self._patterns = _Patterns(())
        self._lock = threading.Lock()
        self.add(secrets)

    def add(self, secrets: Iterable[Secret]) -> None:
        with self._lock:
            if new := {secret for secret in secrets if secret.is_masked} - self._secrets:
                self._secrets |= new
                self._compile()

    def add_public_words(self, words: Iterable[str]) -> None:
        """Stop masking the uncertain secrets that are only names of the team's files or packages."""
        with self._lock:
            if new := set(words) - self._public:
                self._public |= new
                self._compile()

    def has_any(self) -> bool:
        return bool(self._patterns.secrets)

    def would_show_through(self, text: str) -> bool:
        """Return whether the text holds a secret so short that masking it would give it away."""
        values = (secret.value for secret in self._patterns.secrets if secret.is_certain)
        return any(len(value) <= SHORTEST_FRAGMENT and value in text for value in values)

    def occur_in(self, file: Path) -> bool:
        """Return whether the file holds one of the secrets."""
        pattern = self._patterns.in_files
        if not pattern or not file.stat().st_size:
            return False
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return bool(pattern.search(content))

    def masked(self, text: str) -> str:
        patterns = self._patterns
        text = redacted(text)
        if patterns.pieces:
            text = _without_pieces(text, patterns.pieces)
        if patterns.fragments and "..." in text:
            text = patterns.fragments.sub(MASK, text)
        return patterns.whole.sub(MASK, text) if patterns.whole else text

    def _compile(self) -> None:
        hidden = [
            secret
            for secret in self._secrets
            if secret.is_certain or os.path.normpath(secret.value) not in self._public
        ]
        self._patterns = _Patterns(hidden)


class _Patterns:
    """What to look for, to find these secrets. It is replaced whole, since other threads are masking."""

    def __init__(self, secrets: Sequence[Secret]) -> None:
        self.secrets = secrets
        in_pieces, whole = list[str](), list[str]()
        for secret in sorted(secrets, key=lambda secret: -len(secret.value)):
            if secret.is_certain and len(secret.value) >= SHORTEST_SECRET:
                in_pieces += _spellings(secret.value)
            elif secret.is_certain and len(secret.value) > SHORTEST_FRAGMENT:
                whole += map(re.escape, _spellings(secret.value))
            else:
                whole += map(_as_a_word, _spellings(secret.value))
        self.pieces = {
            piece
            for value in in_pieces
            for start in range(len(value) - SHORTEST_SECRET + 1)
            if (piece := value[start : start + SHORTEST_SECRET]).strip()
        }
        sizes = range(SHORTEST_SECRET - 1, SHORTEST_FRAGMENT - 1, -1)
        starts = [rf"{re.escape(value[:size])}(?=\.\.\.)" for value in in_pieces for size in sizes]
        ends = [rf"(?<=\.\.\.){re.escape(value[-size:])}" for value in in_pieces for size in sizes]
        self.fragments = re.compile("|".join(starts + ends)) if in_pieces else None
        self.whole = re.compile("|".join(whole)) if whole else None
        as_utf_16 = ["\0".join(value) for value in in_pieces]
        anywhere = "|".join([*map(re.escape, [*in_pieces, *as_utf_16]), *whole])
        self.in_files = re.compile(anywhere.encode(errors="surrogateescape")) if anywhere else None


def _as_a_word(value: str) -> str:
    """Return a pattern for the value, where it is no part of a longer word or number."""
    return rf"(?<![A-Za-z\d])(?<!\d\.){re.escape(value)}(?![A-Za-z\d]|\.\d)"


def _without_pieces(text: str, pieces: Collection[str]) -> str:
    parts, end = list[str](), -1
    for start in range(len(text) - SHORTEST_SECRET + 1):
        if text[start : start + SHORTEST_SECRET] in pieces:
            if start > end:
                parts += [text[max(end, 0) : start], MASK]
            end = start + SHORTEST_SECRET
    return "".join(parts) + text[max(end, 0) :]


class MaskingSink:
    """Passes output on by whole lines, so that no log ever holds a secret, even if the harness is killed."""

    def __init__(self, masked: Callable[[str], str], sink: Callable[[bytes], object]) -> None:
        self._masked, self._sink, self._rest = masked, sink, b""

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
        text = self._masked(output.decode(errors="surrogateescape"))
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
