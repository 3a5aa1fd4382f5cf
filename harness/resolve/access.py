"""How the user's uv and pip reach an index: whom they trust, through which proxy, and with which keyring."""

import os
import re
import shutil
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import SetupError
from harness.core.text import digest
from harness.resolve.pip_options import is_on
from harness.system.cache import cache_folder
from harness.system.files import write_atomically
from harness.system.secrecy import register_secret


@dataclass(frozen=True)
class Access:
    """The certificates, proxies and keyrings with which uv and pip reach an index."""

    # The files and folders of certificates that either tool is told to trust.
    authorities: tuple[str, ...] = ()
    # Those of `authorities` that uv would trust by itself.
    uvs_authorities: tuple[str, ...] = ()
    # Whether the public authorities count beside them, and whether this system's do.
    trusts_public: bool = True
    trusts_system: bool = False
    client_certificate: str | None = None
    # Each scheme with its proxy. Under the scheme "no" are the hosts that are reached without one.
    proxies: tuple[tuple[str, str], ...] = ()
    # Those of `proxies` that uv would use by itself.
    uvs_proxies: tuple[tuple[str, str], ...] = ()
    # The programs that each tool would ask for a password.
    uv_keyring: str | None = None
    pip_keyring: str | None = None
    # The indexes for which uv asks its keyring even without a user's name.
    always_authenticated: tuple[str, ...] = ()

    def uv_variables(self) -> dict[str, str]:
        """Return the variables that give uv what it would not find by itself."""
        variables = {f"{scheme.upper()}_PROXY": address for scheme, address in self.proxies}
        if not set(self.authorities) <= set(self.uvs_authorities):
            variables["SSL_CERT_FILE"] = str(self._bundle())
        elif self.trusts_system:
            # The team's uv may be an older one, whose `native-tls` this one passes over.
            variables["UV_TLS_CA_STORE"] = "system,bundled" if self.trusts_public else "system"
        if self.client_certificate:
            variables["SSL_CLIENT_CERT"] = self.client_certificate
        if self.pip_keyring and self.pip_keyring == shutil.which("keyring"):
            variables["UV_KEYRING_PROVIDER"] = "subprocess"
        return variables

    def certificate_files(self) -> list[Path]:
        """Return every file of trusted certificates, but for those of the system's store."""
        from requests.utils import DEFAULT_CA_BUNDLE_PATH

        files = []
        if self.trusts_public:
            files.append(Path(DEFAULT_CA_BUNDLE_PATH))
        for path in map(Path, self.authorities):
            if os.path.isdir(path):
                files += sorted(path.glob("*"))
            else:
                files.append(path)
        readable = [file.resolve() for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]
        return list(dict.fromkeys(readable))

    def _bundle(self) -> Path:
        """Return one file with all that is trusted, since uv takes no more than one."""
        files = self.certificate_files()
        system_file = ssl.get_default_verify_paths().cafile
        if self.trusts_system and system_file:
            files.append(Path(system_file))
        text = "\n".join(file.read_text("ascii", "ignore") for file in files)
        try:
            bundle = cache_folder("results") / f"{digest(text)}.pem"
            if not bundle.exists():
                write_atomically(bundle, text)
        except OSError as failure:
            raise SetupError(f"cannot gather pip's certificates for uv: {failure}") from None
        return bundle


def access_of(
    uv_tables: Sequence[Mapping[str, Any]], pip: Mapping[str, str], environment: Path, here: Path
) -> Access:
    """Join both tools' settings. `uv_tables` are in uv's order, and `environment` is the one pip runs in.

    A relative path of a certificate starts in the folder `here`.
    """
    uv_authorities = _authorities_of_uv(here)
    authorities = list(uv_authorities)
    if (
        pip_authority := pip.get("cert")
        or os.environ.get("REQUESTS_CA_BUNDLE")
        or os.environ.get("CURL_CA_BUNDLE")
    ):
        authorities.append(_absolute(pip_authority, here))
    stores = _certificate_stores(uv_tables)
    client_certificate = os.environ.get("SSL_CLIENT_CERT") or pip.get("client-cert")

    uv_proxies = _proxies_of_uv(uv_tables)
    proxies = dict.fromkeys(("http", "https"), pip.get("proxy", "")) | uv_proxies
    for proxy in proxies.values():
        _note_password(proxy)

    uv_uses_a_keyring = _uv_setting(uv_tables, "keyring-provider") == "subprocess"
    return Access(
        authorities=tuple(dict.fromkeys(authorities)),
        uvs_authorities=tuple(uv_authorities),
        trusts_public=not uv_authorities and "bundled" in stores,
        trusts_system=not uv_authorities and "system" in stores,
        client_certificate=_absolute(client_certificate, here) if client_certificate else None,
        proxies=tuple((scheme, address) for scheme, address in proxies.items() if address),
        uvs_proxies=tuple(uv_proxies.items()),
        uv_keyring=shutil.which("keyring") if uv_uses_a_keyring else None,
        pip_keyring=_keyring_of_pip(pip, environment),
        always_authenticated=_always_authenticated(uv_tables),
    )


def uv_variable_name(key: str) -> str:
    """Return the variable that stands for one of uv's settings, such as UV_NO_BUILD for `no-build`."""
    return "UV_" + key.upper().replace("-", "_")


def _uv_setting(uv_tables: Sequence[Mapping[str, Any]], key: str) -> Any:
    if value := os.environ.get(uv_variable_name(key)):
        return value
    return next((table[key] for table in uv_tables if key in table), None)


def _certificate_stores(uv_tables: Sequence[Mapping[str, Any]]) -> Any:
    """Return the stores of certificates that count, as uv's setting `tls-ca-store` names them."""
    if stores := _uv_setting(uv_tables, "tls-ca-store"):
        return stores
    if is_on(_uv_setting(uv_tables, "system-certs")) or is_on(_uv_setting(uv_tables, "native-tls")):
        return "system"
    # Unless uv is told which store to use, both count: uv's own, and the system's, which pip trusts.
    return "system,bundled"


def _proxies_of_uv(uv_tables: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    proxies = {}
    for scheme in ("http", "https"):
        if proxy := _uv_setting(uv_tables, f"{scheme}-proxy"):
            proxies[scheme] = proxy
    if exempt_hosts := _uv_setting(uv_tables, "no-proxy"):
        proxies["no"] = exempt_hosts if isinstance(exempt_hosts, str) else ",".join(exempt_hosts)
    return proxies


def _always_authenticated(uv_tables: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    urls = []
    for table in uv_tables:
        for index in table.get("index", []):
            if index.get("authenticate") == "always" and "url" in index:
                urls.append(index["url"])
    return tuple(urls)


def _note_password(proxy: str) -> None:
    """Mask a proxy's password. If it has a / ? or #, an error quotes the login up to there as a host."""
    login = proxy.partition("://")[2].rpartition("@")[0]
    register_secret(login.partition(":")[2])
    if ":" in login:
        register_secret(re.split("[/?#]", login)[0])


def _authorities_of_uv(here: Path) -> list[str]:
    paths = [os.environ.get("SSL_CERT_FILE", ""), *os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)]
    return [_absolute(path, here) for path in paths if path]


def _keyring_of_pip(pip: Mapping[str, str], environment: Path) -> str | None:
    """Return the program that stands for pip's keyring. One that pip would import has a script beside it."""
    provider = pip.get("keyring-provider", "auto")
    if provider == "disabled" or (provider == "auto" and is_on(pip.get("no-input"))):
        return None
    imported = shutil.which("keyring", path=environment / "bin")
    if provider == "import":
        return imported
    if provider == "subprocess":
        return shutil.which("keyring")
    return imported or shutil.which("keyring")


def _absolute(path: str, here: Path) -> str:
    return os.path.normpath(here / os.path.expanduser(path))
