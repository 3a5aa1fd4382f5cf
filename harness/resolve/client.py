"""The harness's own HTTP client, which reaches an index as the user's uv or pip would."""

import contextlib
import ssl
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry, disable_warnings
from urllib3.exceptions import InsecureRequestWarning, NewConnectionError
from urllib3.exceptions import TimeoutError as Urllib3Timeout

from harness.core.errors import SetupError
from harness.resolve import silent_servers
from harness.resolve.access import Access
from harness.resolve.credentials import first_login, stored_login
from harness.resolve.settings import IndexSettings, origin_of
from harness.system.secrecy import without_user
from harness.system.threads import Once, call_interruptibly

# These retries leave out timeouts, which have a budget of their own.
_RETRIES = Retry(
    3,
    connect=0,
    read=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.2,
    raise_on_status=False,
)
_TRIES_OF_A_DROPPED_CONNECTION = 4
# Some indexes hide what the user may not see.
_REFUSALS = (401, 403)
_urls_with_login: Once[str] = Once()


def session_for(settings: IndexSettings) -> requests.Session:
    """Return a session with the user's certificates, proxies and logins."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, _IndexAdapter(settings))
    return session


def with_login(url: str, settings: IndexSettings) -> str:
    """Return the address with its login written out, for a tool that cannot look it up."""
    if urlsplit(url).scheme not in ("http", "https") or urlsplit(url).password is not None:
        return url

    def look_up() -> str:
        if settings.access.pip_keyring and url in settings.remote_places():
            # pip turns to its keyring only once the index has refused it. Any page will show that.
            with contextlib.suppress(OSError), session_for(settings) as session:
                call_interruptibly(lambda: session.get(f"{url.rstrip('/')}/pip/", stream=True).close())
        login = first_login(url, settings)
        if login and login.password:
            return login.put_into(url)
        return url

    return _urls_with_login.get((url, settings.access), look_up)


def is_answering(url: str, settings: IndexSettings) -> bool:
    """Return whether the server gives any answer at all."""
    with contextlib.closing(_IndexAdapter(settings)) as adapter:
        try:
            adapter.send_once(requests.Request("HEAD", url).prepare(), silent_servers.PATIENCE[0], {}).close()
        except (OSError, SetupError):
            return False
    return True


class _IndexAdapter(HTTPAdapter):
    """An adapter that picks the login, proxy and certificates for each request.

    A link or a redirect may lead to another host, so these cannot be set once for a session.
    """

    def __init__(self, settings: IndexSettings) -> None:
        super().__init__(max_retries=_RETRIES)
        self._settings = settings

    def send(  # type: ignore[override]
        self, request: requests.PreparedRequest, *, stream: bool = False, **options: Any
    ) -> requests.Response:
        url = request.url or ""
        login = first_login(url, self._settings)
        if login:
            request.headers["Authorization"] = login.header
        response = self._send_patiently(request, options["proxies"], stream=stream)
        was_refused = response.status_code in _REFUSALS and not (login and login.password)
        if not was_refused:
            return response
        if stored := stored_login(url, self._settings):
            response.close()
            request.headers["Authorization"] = stored.header
            response = self._send_patiently(request, options["proxies"], stream=stream)
        return response

    def send_once(
        self, request: requests.PreparedRequest, timeout: int, proxies: dict[str, str]
    ) -> requests.Response:
        proxies = proxies | dict(self._settings.access.proxies)
        if requests.utils.should_bypass_proxies(request.url or "", proxies.get("no")):
            proxies = {}
        return super().send(request, stream=True, timeout=timeout, proxies=proxies)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] != "https":
            return host, {}
        verifies = not self._settings.is_insecure(request.url or "")
        context = _tls_context(self._settings.access, verifies=verifies)
        return host, {"ssl_context": context, "cert_reqs": context.verify_mode}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Do nothing, as requests would add its own certificates to those of the context."""

    def _send_patiently(
        self, request: requests.PreparedRequest, proxies: dict[str, str], *, stream: bool
    ) -> requests.Response:
        """Send the request, retry after a timeout or a dropped connection, and give up on silence."""
        url = request.url or ""
        users_timeout = silent_servers.chosen_timeout()
        timeouts = [users_timeout, users_timeout] if users_timeout else list(silent_servers.PATIENCE)
        dropped_connections = 0
        while timeouts:
            silent_servers.check_not_silent([url])
            try:
                response = self.send_once(request, timeouts[0], proxies)
                if not stream:
                    # A server may also fall silent in the middle of a page.
                    _ = response.content
                return response
            except requests.ConnectionError as failure:
                if _is_a_timeout(failure):
                    timeouts.pop(0)
                    continue
                dropped_connections += 1
                if dropped_connections == _TRIES_OF_A_DROPPED_CONNECTION:
                    raise
        indexes = [place for place in self._settings.remote_places() if origin_of(place) == origin_of(url)]
        place = indexes[0] if indexes else without_user(url)
        raise silent_servers.give_up_on(place, url, partial(is_answering, url, self._settings))


def _is_a_timeout(failure: requests.ConnectionError) -> bool:
    cause = failure.args[0] if failure.args else None
    cause = getattr(cause, "reason", cause)
    # urllib3 counts a refused connection among its timeouts.
    return isinstance(cause, Urllib3Timeout) and not isinstance(cause, NewConnectionError)


@cache
def _tls_context(access: Access, *, verifies: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if verifies:
        # uv accepts a chain that ends in any trusted certificate, and not only in a root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if access.trusts_system:
            context.load_default_certs()
        for file in access.certificate_files():
            # uv too passes over a file that holds no certificate.
            with contextlib.suppress(ssl.SSLError):
                context.load_verify_locations(file)
    else:
        # The user has said so, and neither uv nor pip warns of it.
        disable_warnings(InsecureRequestWarning)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if access.client_certificate:
        try:
            context.load_cert_chain(access.client_certificate, password="")
        except OSError as failure:
            raise SetupError(
                f"cannot use the client certificate {access.client_certificate}: {failure}"
            ) from None
    return context
