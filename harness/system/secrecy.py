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
SHORTEST_SECRET = 8
# The shortest start or end of a secret that is masked beside the `...` of a shortened text.
SHORTEST_FRAGMENT = 4
LONGEST_LINE = 2**20
URL = re.compile(r"[a-z][a-z+]*://[^\s\"']+")

_SECRET_WORDS = (
    r"token(?!iz)|secret|passw|credential|(?<![a-z])(?:(?:api)?key|pass|auth|sig(?:nature)?)(?![a-z])"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORDS}|(?<![a-z])(?:pwd?|pin|salt|dsn|keys)(?![a-z])", re.IGNORECASE)
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null")
_LOGIN_IN_URL = re.compile(r"(?<=://)(?!git@)[^/\s]+@")
_SECRET_IN_QUERY = re.compile(
    rf"([?&][\w-]{{0,40}}?(?:{_SECRET_WORDS})[\w-]{{0,40}}=)([^&#\s\"'`)]+)", re.IGNORECASE
)
_VARIABLES_ALONE = re.compile(r"(?:[\w.-]*:)?\$\{\w+\}(?::\$\{\w+\}|:)?@?")
# A token such as Cloudsmith and Gemfury put into an index's path.
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{16,}")

# uv's and Poetry's own variables hold a password as it is, and pip's may hold it quoted.
_UNQUOTED_VARIABLES = ("UV_INDEX_", "POETRY_HTTP_BASIC_")

# Maps each secret that was found in dependency files and settings to what is shown in its place.
_stand_ins: dict[str, str] = {}


def redacted(text: str) -> str:
    """Return the text without credentials in its URLs. One that came from a variable is `${NAME}` again."""
    for secret in sorted(_stand_ins, key=len, reverse=True):
        text = text.replace(secret, _stand_ins[secret])
    text = _LOGIN_IN_URL.sub(_masked_login, text)
    return _SECRET_IN_QUERY.sub(_masked_parameter, text)


def _masked_login(login: re.Match[str]) -> str:
    if _VARIABLES_ALONE.fullmatch(login[0]):
        return login[0]
    return f"{MASK}@"


def _masked_parameter(parameter: re.Match[str]) -> str:
    key, value = parameter.groups()
    if value.startswith("${"):
        return parameter[0]
    return key + MASK


def expand_variables(line: str, variables: Mapping[str, str]) -> str:
    """Return the line with pip's `${NAME}` filled in. What goes into a remote URL is a secret from now on."""
    for word in re.findall(r"(?:[a-z+]+://|\$\{)[^\s\"']*", line):
        url = _filled_in(word, variables)
        if url != word and URL.match(url) and not url.startswith("file:"):
            _stand_ins[url.rstrip("/")] = word.rstrip("/")
            _note_variables_in(word, variables)
    return _filled_in(line, variables)


def _filled_in(text: str, variables: Mapping[str, str]) -> str:
    """Replace each `${NAME}` that is set with its value, which is quoted in the login of a URL."""

    def value_of(reference: re.Match[str]) -> str:
        name = reference[1]
        if name not in variables:
            return reference[0]
        before = text[: reference.start()]
        after = text[reference.end() :]
        is_in_a_login = re.search(r"://[^/]*$", before) and re.match(r"[^/]*@", after)
        if not is_in_a_login:
            return variables[name]
        if name.startswith(_UNQUOTED_VARIABLES):
            return quote(variables[name], safe="")
        return quote(variables[name], safe="%:")

    return re.sub(r"\$\{([A-Za-z0-9_]+)\}", value_of, text)


def _note_variables_in(url: str, variables: Mapping[str, str]) -> None:
    """Show the value of each `${NAME}` in this URL as `${NAME}` from now on."""
    names = set(re.findall(r"\$\{(\w+)\}", url))
    # A user's name is often part of the team's package names, so it is masked with its password only.
    login = re.search(r"://\$\{(?P<user>\w*(?:USER|LOGIN)\w*)\}:[^/@]+@", url, re.IGNORECASE)
    if login:
        _stand_ins[_filled_in(login[0], variables)] = login[0]
        names.discard(login["user"])
    for name in names:
        value = variables.get(name, "")
        reference = "${" + name + "}"
        for spelling in filter(None, _spellings(value)):
            if len(value) < SHORTEST_SECRET:
                # A short value is recognised only by the slashes around it.
                _stand_ins[f"/{spelling}/"] = f"/{reference}/"
            else:
                _stand_ins[spelling] = reference


def with_credentials(url: str, prefix: str) -> str:
    """Return the URL with the login in PREFIX_USERNAME and PREFIX_PASSWORD, unless it has one already."""
    user = _reference_if_set(f"{prefix}_USERNAME")
    password = _reference_if_set(f"{prefix}_PASSWORD")
    if not (user or password) or url != without_user(url):
        return url
    return expand_variables(url.replace("://", f"://{user}:{password}@", 1), os.environ)


def _reference_if_set(name: str) -> str:
    if name in os.environ:
        return "${" + name + "}"
    return ""


def without_user(url: str) -> str:
    """Return the URL without its user and password."""
    return _LOGIN_IN_URL.sub("", url)


def register_index_tokens(url: str) -> None:
    """Mask from now on any token that is written out in the path of this index's URL."""
    if url.startswith("http"):
        for part in filter(_TOKEN.fullmatch, url.split("/")[3:6]):
            _stand_ins.setdefault(part, MASK)


def register_secret(value: str) -> None:
    """Mask this password from now on, wherever it stands. A short one is masked only in a URL."""
    if len(value) >= SHORTEST_SECRET:
        _stand_ins.update(dict.fromkeys(_spellings(value), MASK))


def is_secret_name(name: str) -> bool:
    """Return whether the name of a variable, a key or a file says that it holds a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(_SECRET_NAME.search(words)) and name not in ("PWD", "OLDPWD")


def looks_secret(name: str, value: str) -> bool:
    """Return whether a variable is named like a secret, or holds a URL with credentials."""
    return (is_secret_name(name) and value.lower() not in _SWITCHES) or redacted(value) != value


@dataclass(frozen=True)
class Secret:
    """A value to mask. One that is not certain may be an ordinary setting, and is masked only whole."""

    value: str
    is_certain: bool = True

    @property
    def is_masked(self) -> bool:
        """Return whether it is more than a switch or a small setting, which any text has by chance."""
        long_enough = self.is_certain or len(self.value) >= SHORTEST_FRAGMENT
        return long_enough and self.value.strip().lower() not in _SWITCHES


def secret_of_variable(name: str, value: str) -> Secret:
    """Return a variable's value as a secret, which is certain if its name or its randomness says so."""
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
    """A set of secrets to mask.

    Any piece of a long secret is masked, since programs print one escaped, cut short or line by line.
    """

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self._secrets: set[Secret] = set()
        self._public: set[str] = set()
        self._patterns = _SecretPatterns(())
        self._lock = threading.Lock()
        self.add(secrets)

    def add(self, secrets: Iterable[Secret]) -> None:
        with self._lock:
            new_secrets = {secret for secret in secrets if secret.is_masked} - self._secrets
            if new_secrets:
                self._secrets |= new_secrets
                self._compile()

    def add_public_words(self, words: Iterable[str]) -> None:
        """Stop masking the uncertain secrets that are only names of the team's files or packages."""
        with self._lock:
            new_words = set(words) - self._public
            if new_words:
                self._public |= new_words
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
        """Return the text with a mask in place of each secret, and without credentials in its URLs."""
        patterns = self._patterns
        text = redacted(text)
        if patterns.pieces:
            text = _without_pieces(text, patterns.pieces)
        if patterns.fragments and "..." in text:
            text = patterns.fragments.sub(MASK, text)
        if patterns.whole:
            text = patterns.whole.sub(MASK, text)
        return text

    def _compile(self) -> None:
        hidden = [
            secret
            for secret in self._secrets
            if secret.is_certain or os.path.normpath(secret.value) not in self._public
        ]
        self._patterns = _SecretPatterns(hidden)


class _SecretPatterns:
    """The patterns that find some secrets. It is replaced and never changed, since other threads use it."""

    def __init__(self, secrets: Sequence[Secret]) -> None:
        self.secrets = secrets
        long_values: list[str] = []
        whole_patterns: list[str] = []
        for secret in sorted(secrets, key=lambda secret: -len(secret.value)):
            spellings = _spellings(secret.value)
            if secret.is_certain and len(secret.value) >= SHORTEST_SECRET:
                long_values += spellings
            elif secret.is_certain and len(secret.value) > SHORTEST_FRAGMENT:
                whole_patterns += map(re.escape, spellings)
            else:
                whole_patterns += map(_as_a_word, spellings)
        self.pieces = _pieces_of(long_values)
        self.fragments = _any_of(_fragment_patterns(long_values))
        self.whole = _any_of(whole_patterns)
        self.in_files = _pattern_for_files(long_values, whole_patterns)


def _any_of(patterns: Sequence[str]) -> re.Pattern[str] | None:
    if not patterns:
        return None
    return re.compile("|".join(patterns))


def _pieces_of(values: Iterable[str]) -> set[str]:
    """Return each run of SHORTEST_SECRET characters in the values, unless it is blank."""
    pieces = set()
    for value in values:
        for start in range(len(value) - SHORTEST_SECRET + 1):
            piece = value[start : start + SHORTEST_SECRET]
            if piece.strip():
                pieces.add(piece)
    return pieces


def _fragment_patterns(values: Sequence[str]) -> list[str]:
    """Return patterns for the short start or end of a value that stands beside `...`."""
    sizes = range(SHORTEST_SECRET - 1, SHORTEST_FRAGMENT - 1, -1)
    starts = [rf"{re.escape(value[:size])}(?=\.\.\.)" for value in values for size in sizes]
    ends = [rf"(?<=\.\.\.){re.escape(value[-size:])}" for value in values for size in sizes]
    return starts + ends


def _pattern_for_files(long_values: Sequence[str], whole_patterns: Sequence[str]) -> re.Pattern[bytes] | None:
    as_utf_16 = ["\0".join(value) for value in long_values]
    patterns = [*map(re.escape, long_values), *map(re.escape, as_utf_16), *whole_patterns]
    if not patterns:
        return None
    return re.compile("|".join(patterns).encode(errors="surrogateescape"))


def _as_a_word(value: str) -> str:
    """Return a pattern for the value, where it is no part of a longer word or number."""
    return rf"(?<![A-Za-z\d])(?<!\d\.){re.escape(value)}(?![A-Za-z\d]|\.\d)"


def _without_pieces(text: str, pieces: Collection[str]) -> str:
    """Return the text with one mask in place of each run of pieces that overlap or touch."""
    parts: list[str] = []
    masked_until = 0
    for start in range(len(text) - SHORTEST_SECRET + 1):
        if text[start : start + SHORTEST_SECRET] in pieces:
            if not parts or start > masked_until:
                parts += [text[masked_until:start], MASK]
            masked_until = start + SHORTEST_SECRET
    return "".join(parts) + text[masked_until:]


class MaskingSink:
    """Passes output on by whole lines, so that no log ever holds a secret, even if the harness is killed."""

    def __init__(self, masked: Callable[[str], str], sink: Callable[[bytes], object]) -> None:
        self._masked = masked
        self._sink = sink
        self._unfinished_line = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pass_on(self._unfinished_line)

    def write(self, chunk: bytes) -> None:
        waiting = self._unfinished_line + chunk
        end = waiting.rfind(b"\n") + 1
        if end == 0 and len(waiting) > LONGEST_LINE:
            end = len(waiting)
        self._unfinished_line = waiting[end:]
        self._pass_on(waiting[:end])

    def _pass_on(self, output: bytes) -> None:
        text = self._masked(output.decode(errors="surrogateescape"))
        self._sink(text.encode(errors="surrogateescape"))


def restore_credentials(line: str, original: str) -> str:
    """Return the line with the credentials that `redacted` took out, from the original file's text."""
    for url in URL.findall(original):
        register_index_tokens(url)
        for part in (url.rstrip("/"), *re.findall(r"://[^/\s]+@[^/\s]+", url)):
            redacted_part = redacted(part)
            if MASK in redacted_part:
                line = line.replace(redacted_part, part)
    return line


def _spellings(value: str) -> set[str]:
    """Return the value as it is, quoted and unquoted for a URL, and escaped as Python prints it."""
    return {value, quote(value, safe=""), unquote(value), ascii(value)[1:-1]}
