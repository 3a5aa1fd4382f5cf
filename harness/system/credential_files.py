"""Finding the secrets in a `.env` file, a credential file or a file of settings."""

import csv
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dotenv import dotenv_values

from harness.core.errors import UsageError
from harness.system.files import CODE_PAGE_FALLBACK, decode
from harness.system.secrecy import Secret, is_secret_name, secret_of_variable

LARGEST_FILE = 2**18
_DOTENV = re.compile(r"\.env(rc|[._-].*)?|.*\.env|\.flaskenv")
_TEMPLATE = re.compile(r".*[._-](example|sample|template|dist)(\.\w+)?")
_CREDENTIALS = re.compile(r"[._]netrc|\.pgpass|\.(npm|pypi)rc|id_[a-z\d]+|.*\.pem|.*service.?account.*")
# A key and its value, as JSON, YAML, TOML, INI and the shell write them.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<key>[\w.-]+)["']?[^\S\n]*[=:][^\S\n]*"""
    r"""(?:"(?P<quoted>(?:[^"\\\n]|\\.)*)"|'(?P<single>[^'\n]*)'|(?P<plain>[^\s"'{\[][^\n]*))"""
)
# Names that sound secret, but which ordinary data uses too.
_KEY_COMMON_IN_DATA = re.compile(r"keys?|\w*tokens|token|pass|pin|salt|sig(nature)?", re.IGNORECASE)
_PASSWORDS = re.compile(
    r"\bpassword[ \t]+(?P<netrc>[^\s=:]\S*)"
    r"|://[^/\s:@]*:(?P<url>[^/\s@]+)@"
    r"|(?m:^(?:[^:\s]*:){4}(?P<pgpass>\S+)$)"
)
_YAML_BLOCK = re.compile(r"[>|][+-]?")
_INDENTED_LINES = re.compile(r"\n([ \t]+)\S.*(?:\n\1.*)*")
# A later part of a connection string, such as `Server=db;Pwd=word`.
_CONNECTION_PART = re.compile(r"; *(?P<key>[\w ]+)=(?P<value>[^;]+)")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(.*?)-----END", re.DOTALL)
_RANDOM_WORD = re.compile(r"(?<![\w+/-])(?=[\w+/-]*\d)(?=[\w+/-]*[A-Za-z])[\w+/-]{16,}")


def is_named_for_secrets(path: Path) -> bool:
    """Return whether the name of a file, or of its folder, says that it holds secrets."""
    name = path.name.lower()
    if _TEMPLATE.fullmatch(name) or path.suffix in (".py", ".ipynb", ".md", ".rst"):
        return False
    if _DOTENV.fullmatch(name) or _CREDENTIALS.fullmatch(name) or is_secret_name(name):
        return True
    return path.parent.name.lstrip(".") in ("secrets", "credentials")


def secrets_in(path: Path) -> list[Secret]:
    """Return the secrets of a small text file. Any value of a `.env` file may be one."""
    named_for_secrets = is_named_for_secrets(path)
    # Any other file that is not UTF-8 is data.
    errors = CODE_PAGE_FALLBACK if named_for_secrets else "strict"
    try:
        if not os.path.isfile(path) or path.stat().st_size > LARGEST_FILE:
            return []
        text = decode(path.read_bytes(), path, errors)
    except (OSError, UsageError):
        return []
    if _DOTENV.fullmatch(path.name.lower()):
        return list(_secrets_in_dotenv(text))
    if path.suffix == ".py":
        # In code, only a text in quotes is a value.
        text = "\n".join(setting[0] for setting in _SETTING.finditer(text) if not setting["plain"])
    is_hidden = path.name.startswith(".")
    secrets = list(_secrets_in_text(text, named_for_secrets=named_for_secrets, is_hidden=is_hidden))
    if path.suffix == ".csv" and named_for_secrets:
        secrets += _secrets_in_table(text)
    return secrets


def _secrets_in_table(text: str) -> Iterator[Secret]:
    for row in csv.DictReader(io.StringIO(text)):
        for column, value in row.items():
            if column and value and is_secret_name(column):
                yield Secret(value)


def _secrets_in_dotenv(text: str) -> Iterator[Secret]:
    for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items():
        if value:
            yield secret_of_variable(name, value)
    yield from _secrets_in_text(text, named_for_secrets=False, is_hidden=False)


def _secrets_in_text(text: str, *, named_for_secrets: bool, is_hidden: bool) -> Iterator[Secret]:
    """Yield the secrets of a file's text. More counts as one if its file is hidden or named for secrets."""
    yield from _secrets_in_settings(text, may_be_data=not (named_for_secrets or is_hidden))
    for password in _PASSWORDS.finditer(text):
        if password["url"] or named_for_secrets:
            yield Secret(password["netrc"] or password["url"] or password["pgpass"])
    for private_key in _PRIVATE_KEY.finditer(text):
        key_lines = private_key[1].replace("\\n", "\n").split()
        yield from map(Secret, key_lines)
    yield from _bare_secrets(text, named_for_secrets=named_for_secrets, is_hidden=is_hidden)


def _secrets_in_settings(text: str, *, may_be_data: bool) -> Iterator[Secret]:
    """Yield the values whose keys are named like secrets."""
    for setting in _SETTING.finditer(text):
        value = _value_of(setting, text)
        for part in _CONNECTION_PART.finditer(value):
            if is_secret_name(part["key"].lower()):
                yield Secret(part["value"])
        # A count of tokens is no secret, and a private key is masked without its armour.
        if (value.isdigit() and len(value) < 4) or "PRIVATE KEY" in value:
            continue
        if may_be_data and _KEY_COMMON_IN_DATA.fullmatch(setting["key"]) and not _RANDOM_WORD.search(value):
            continue
        if is_secret_name(setting["key"]):
            yield Secret(value)


def _value_of(setting: re.Match[str], text: str) -> str:
    """Return a setting's value without its comment. That of a YAML block is on the lines after it."""
    value = setting["quoted"] or setting["single"] or setting["plain"] or ""
    value = value.split(" #")[0].strip(" ,")
    if _YAML_BLOCK.fullmatch(value):
        block = _INDENTED_LINES.match(text, setting.end())
        if block:
            return " ".join(block[0].split())
    return value


def _bare_secrets(text: str, *, named_for_secrets: bool, is_hidden: bool) -> Iterator[Secret]:
    """Yield the secrets that stand without a key, such as a token that is the whole file."""
    words = text.split()
    is_a_single_value = len(words) == 1 and not _SETTING.search(text.rstrip().rstrip("="))
    if is_a_single_value:
        value = words[0]
        if named_for_secrets:
            yield Secret(value)
        elif (is_hidden or _RANDOM_WORD.match(value)) and not os.path.isabs(value):
            yield Secret(value, is_certain=False)
    elif named_for_secrets:
        for word in _RANDOM_WORD.findall(text):
            yield Secret(word, is_certain=False)
