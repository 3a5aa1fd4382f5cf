"""Finding the secrets in a `.env` file, a credential file or a file of settings."""

import csv
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dotenv import dotenv_values

from harness.core.errors import UsageError
from harness.system.files import OR_CODE_PAGE, decode
from harness.system.secrecy import Secret, is_secret_name, secret_of_variable

LARGEST = 2**18
_DOTENV = re.compile(r"\.env(rc|[._-].*)?|.*\.env|\.flaskenv")
_TEMPLATE = re.compile(r".*[._-](example|sample|template|dist)(\.\w+)?")
_CREDENTIALS = re.compile(r"[._]netrc|\.pgpass|\.(npm|pypi)rc|id_[a-z\d]+|.*\.pem|.*service.?account.*")
# A key and its value, as JSON, YAML, TOML, INI and the shell write them.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<key>[\w.-]+)["']?[^\S\n]*[=:][^\S\n]*"""
    r"""(?:"(?P<quoted>(?:[^"\\\n]|\\.)*)"|'(?P<single>[^'\n]*)'|(?P<plain>[^\s"'{\[][^\n]*))"""
)
_ALSO_IN_DATA = re.compile(r"keys?|\w*tokens|token|pass|pin|salt|sig(nature)?", re.IGNORECASE)
_PASSWORDS = re.compile(r"\bpassword[ \t]+([^\s=:]\S*)|://[^/\s:@]*:([^/\s@]+)@|(?m:^(?:[^:\s]*:){4}(\S+)$)")
_YAML_BLOCK = re.compile(r"[>|][+-]?")
_INDENTED = re.compile(r"\n([ \t]+)\S.*(?:\n\1.*)*")
# Of a connection string, such as `Server=db;Pwd=word`.
_PART = re.compile(r"; *([\w ]+)=([^;]+)")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(.*?)-----END", re.DOTALL)
_RANDOM_WORD = re.compile(r"(?<![\w+/-])(?=[\w+/-]*\d)(?=[\w+/-]*[A-Za-z])[\w+/-]{16,}")


def is_named_for_secrets(path: Path) -> bool:
    """Return whether the name of a file, or of its folder, says that it holds secrets."""
    name = path.name.lower()
    if _TEMPLATE.fullmatch(name) or path.suffix in (".py", ".ipynb", ".md", ".rst"):
        return False
    in_a_folder_of_secrets = path.parent.name.lstrip(".") in ("secrets", "credentials")
    return bool(_DOTENV.fullmatch(name) or _CREDENTIALS.fullmatch(name)) or (
        is_secret_name(name) or in_a_folder_of_secrets
    )


def secrets_in(path: Path) -> list[Secret]:
    """Return the secrets of a small text file. Any value of a `.env` file may be one."""
    try:
        if not os.path.isfile(path) or path.stat().st_size > LARGEST:
            return []
        # Any other file that is no UTF-8 is data.
        text = decode(path.read_bytes(), path, OR_CODE_PAGE if is_named_for_secrets(path) else "strict")
    except (OSError, UsageError):
        return []
    if _DOTENV.fullmatch(path.name.lower()):
        return list(_of_variables(text))
    if path.suffix == ".py":
        # In code, only a text in quotes is a value.
        text = "\n".join(setting[0] for setting in _SETTING.finditer(text) if not setting["plain"])
    found = list(_of_settings(text, is_named_for_secrets(path), path.name.startswith(".")))
    if path.suffix == ".csv" and is_named_for_secrets(path):
        found += _of_a_table(text)
    return found


def _of_a_table(text: str) -> Iterator[Secret]:
    for row in csv.DictReader(io.StringIO(text)):
        yield from (Secret(value) for key, value in row.items() if key and value and is_secret_name(key))


def _of_variables(text: str) -> Iterator[Secret]:
    for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items():
        if value:
            yield secret_of_variable(name, value)
    yield from _of_settings(text, is_named=False, is_hidden=False)


def _of_settings(text: str, is_named: bool, is_hidden: bool) -> Iterator[Secret]:
    for setting in _SETTING.finditer(text):
        value = (setting["quoted"] or setting["single"] or setting["plain"] or "").split(" #")[0].strip(" ,")
        if block := _YAML_BLOCK.fullmatch(value) and _INDENTED.match(text, setting.end()):
            value = " ".join(block[0].split())
        yield from (Secret(part[2]) for part in _PART.finditer(value) if is_secret_name(part[1].lower()))
        # A count of tokens is no secret, and a private key is masked without its armour.
        if (value.isdigit() and len(value) < 4) or "PRIVATE KEY" in value:
            continue
        may_be_data = _ALSO_IN_DATA.fullmatch(setting["key"]) and not (is_named or is_hidden)
        if is_secret_name(setting["key"]) and (not may_be_data or _RANDOM_WORD.search(value)):
            yield Secret(value)
    for found in _PASSWORDS.finditer(text):
        if found[2] or is_named:
            yield Secret(found[1] or found[2] or found[3])
    for found in _PRIVATE_KEY.finditer(text):
        yield from map(Secret, found[1].replace("\\n", "\n").split())
    words = text.split()
    if len(words) == 1 and not _SETTING.search(text.rstrip().rstrip("=")):
        if is_named:
            yield Secret(words[0])
        elif (is_hidden or _RANDOM_WORD.match(words[0])) and not os.path.isabs(words[0]):
            yield Secret(words[0], is_certain=False)
    elif is_named:
        yield from (Secret(word, is_certain=False) for word in _RANDOM_WORD.findall(text))
