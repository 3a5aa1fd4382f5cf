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
from harness.system.secrecy import note_secret


@dataclass(frozen=True)
class Access:
    """`authorities` are the files and folders of certificates that either tool is told to trust.

    Beside them, the public authorities count if `trusts_public`, and this system's if `trusts_system`.
    `uv_keyring` and `pip_keyring` are the programs that each tool would ask for a password.
    `always_authenticated` are the indexes for which uv asks even without a user's name.
    """

    authorities: tuple[str, ...] = ()
    trusts_public: bool = True
    trusts_system: bool = False
    client_certificate: str | None = None
    proxies: tuple[tuple[str, str], ...] = ()
    # Those of `proxies` that uv would use by itself.
    uvs_proxies: tuple[tuple[str, str], ...] = ()
    uv_keyring: str | None = None
    pip_keyring: str | None = None
    always_authenticated: tuple[str, ...] = ()

    def uv_variables(self) -> dict[str, str]:
        """Return the variables that give uv what it would not find by itself."""
        variables = {f"{scheme.upper()}_PROXY": address for scheme, address in self.proxies}
        if not set(self.authorities) <= set(_uvs_authorities()):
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

        files = [Path(DEFAULT_CA_BUNDLE_PATH)] if self.trusts_public else []
        for place in map(Path, self.authorities):
            files += sorted(place.glob("*")) if os.path.isdir(place) else [place]
        readable = [file.resolve() for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]
        return list(dict.fromkeys(readable))

    def _bundle(self) -> Path:
        """Return one file with all that is trusted, since uv takes no more than one."""
        files = self.certificate_files()
        system = ssl.get_default_verify_paths().cafile
        if self.trusts_system and system:
            files.append(Path(system))
        text = "\n".join(file.read_text("ascii", "ignore") for file in files)
        try:
            bundle = cache_folder("results") / f"{digest(text)}.pem"
            if not bundle.exists():
                write_atomically(bundle, text)
        except OSError as failure:
            raise SetupError(f"cannot gather pip's certificates for uv: {failure}") from None
        return bundle


def access_of(uv_tables: Sequence[Mapping[str, Any]], pip: Mapping[str, str], environment: Path) -> Access:
    """Join both tools' settings. `uv_tables` are in uv's order, and `environment` is the one pip runs in."""

    def uv_setting(key: str) -> Any:
        variable = os.environ.get("UV_" + key.upper().replace("-", "_"))
        return variable or next((table[key] for table in uv_tables if key in table), None)

    of_uv = _uvs_authorities()
    of_pip = pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    # Unless uv is told which store to use, both count: uv's own, and the system's, which pip trusts.
    wants_system = is_on(uv_setting("system-certs")) or is_on(uv_setting("native-tls"))
    stores = uv_setting("tls-ca-store") or ("system" if wants_system else "system,bundled")
    uvs_proxies = {scheme: proxy for scheme in ("http", "https") if (proxy := uv_setting(f"{scheme}-proxy"))}
    if exempt := uv_setting("no-proxy"):
        uvs_proxies["no"] = exempt if isinstance(exempt, str) else ",".join(exempt)
    proxies = dict.fromkeys(("http", "https"), pip.get("proxy", "")) | uvs_proxies
    for proxy in proxies.values():
        _note_password(proxy)
    client_certificate = os.environ.get("SSL_CLIENT_CERT") or pip.get("client-cert")
    indexes = [index for table in uv_tables for index in table.get("index", [])]
    return Access(
        authorities=tuple(dict.fromkeys([*of_uv, *map(_absolute, filter(None, [of_pip]))])),
        trusts_public=not of_uv and "bundled" in stores,
        trusts_system=not of_uv and "system" in stores,
        client_certificate=_absolute(client_certificate) if client_certificate else None,
        proxies=tuple((scheme, address) for scheme, address in proxies.items() if address),
        uvs_proxies=tuple(uvs_proxies.items()),
        uv_keyring=shutil.which("keyring") if uv_setting("keyring-provider") == "subprocess" else None,
        pip_keyring=_pips_keyring(pip, environment),
        always_authenticated=tuple(
            index["url"] for index in indexes if index.get("authenticate") == "always" and "url" in index
        ),
    )


def _note_password(proxy: str) -> None:
    """Mask a proxy's password. If it has a / ? or #, an error quotes the login up to there as a host."""
    login = proxy.partition("://")[2].rpartition("@")[0]
    note_secret(login.partition(":")[2])
    if ":" in login:
        note_secret(re.split("[/?#]", login)[0])


def _uvs_authorities() -> list[str]:
    places = [os.environ.get("SSL_CERT_FILE", ""), *os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)]
    return [_absolute(place) for place in places if place]


def _pips_keyring(pip: Mapping[str, str], environment: Path) -> str | None:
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


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
