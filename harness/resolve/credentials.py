"""The password of an index whose address has none: from .netrc, from uv's store, or from a keyring."""

import base64
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote, unquote, urlsplit

from requests.utils import get_netrc_auth
from uv import find_uv_bin

from harness.resolve.settings import IndexSettings, origin_of
from harness.system.secrecy import register_secret, without_user
from harness.system.threads import Once

# A keyring may wait for a person to unlock it.
_SECONDS_TO_ANSWER = 60


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)

    @property
    def header(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.password}".encode()).decode()

    def put_into(self, url: str) -> str:
        """Return the URL with this login in place of any that it has."""
        user = quote(self.user, safe="")
        password = quote(self.password, safe="")
        return without_user(url).replace("://", f"://{user}:{password}@", 1)


# A keyring is slow, and may ask the user each time.
_stored_logins: Once[Login | None] = Once()


def first_login(url: str, settings: IndexSettings) -> Login | None:
    """Return the login that the first request for this address carries."""
    index = _index_of(url, settings)
    parts = urlsplit(index)
    user = unquote(parts.username or "")
    if parts.password is not None:
        return Login(user, unquote(parts.password))
    if netrc_entry := get_netrc_auth(index):
        netrc_login = Login(*netrc_entry)
        if not user or user == netrc_login.user:
            return netrc_login
    if _uv_asks_its_keyring(index, settings):
        stored = stored_login(index, settings)
    else:
        stored = _stored_logins.get_if_computed((index, settings.access))
    if stored:
        return stored
    if user:
        # A name without a password may be a token.
        return Login(user, "")
    return None


def stored_login(url: str, settings: IndexSettings) -> Login | None:
    """Return the login that `uv auth login` or a keyring has for this address."""
    index = _index_of(url, settings)
    if urlsplit(index).password is not None:
        return None
    return _stored_logins.get((index, settings.access), partial(_look_up_login, index, settings))


def _index_of(url: str, settings: IndexSettings) -> str:
    """Return the index whose login a link needs. Links carry none, though the index that gave them does."""
    if urlsplit(url).username:
        matching_indexes = [place for place in settings.remote_places() if url.startswith(place.rstrip("/"))]
        return max(matching_indexes, key=len, default=url)
    indexes_on_that_host = [place for place in settings.remote_places() if origin_of(place) == origin_of(url)]

    def closeness(place: str) -> tuple[bool, bool]:
        has_a_login = urlsplit(place).username is not None
        is_above_the_link = url.startswith(without_user(place).rstrip("/"))
        return has_a_login, is_above_the_link

    return max(indexes_on_that_host, key=closeness, default=url)


def _uv_asks_its_keyring(index: str, settings: IndexSettings) -> bool:
    access = settings.access
    return bool(access.uv_keyring and (urlsplit(index).username or index in access.always_authenticated))


def _look_up_login(index: str, settings: IndexSettings) -> Login | None:
    access = settings.access
    keyring = access.uv_keyring if _uv_asks_its_keyring(index, settings) else access.pip_keyring
    login = _login_in_uvs_store(index)
    if keyring and not login:
        login = _login_in_keyring(keyring, index)
    if login:
        register_secret(login.password)
    return login


def _login_in_uvs_store(index: str) -> Login | None:
    command = [find_uv_bin(), "--no-config", "--offline", "auth", "helper", "--protocol=bazel", "get"]
    answer = json.loads(_output_of(command, json.dumps({"uri": index})) or "{}")
    for header in answer.get("headers", {}).get("Authorization", []):
        if header.startswith("Basic "):
            user, _, password = base64.b64decode(header.removeprefix("Basic ")).decode().partition(":")
            return Login(user, password)
    return None


def _login_in_keyring(program: str, index: str) -> Login | None:
    """Ask for the index's address and then for its host, as uv and pip do."""
    user = unquote(urlsplit(index).username or "")
    address = without_user(index)
    # pip ends the address with a slash, and uv leaves it as it was written.
    parts = urlsplit(address)
    services = [address, address.rstrip("/") + "/", parts.netloc, f"{parts.scheme}://{parts.netloc}"]
    for service in dict.fromkeys(services):
        if user:
            if password := _output_of([program, "get", service, user]).rstrip("\r\n"):
                return Login(user, password)
        else:
            lines = _output_of([program, "get", service, "--mode", "creds"]).splitlines()
            if len(lines) >= 2:
                return Login(lines[0], lines[1])
    return None


def _output_of(command: Sequence[str], question: str = "") -> str:
    """Return what a program prints, or nothing if it fails. No log gets it, as it may be a password."""
    try:
        completed = subprocess.run(
            command, input=question.encode(), capture_output=True, timeout=_SECONDS_TO_ANSWER
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    if completed.returncode != 0:
        return ""
    return completed.stdout.decode(errors="replace")
