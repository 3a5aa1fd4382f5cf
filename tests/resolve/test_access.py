"""Reaching an index as the user's own tools do: certificates, keyrings, pip's files, and a silent server."""

import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.core.errors import SetupError
from harness.resolve import silent_servers
from harness.resolve.index import Index
from harness.resolve.pip_options import pip_options, project_environment
from harness.resolve.settings import machine_settings_with
from harness.resolve.uv import Uv
from tests.support.local_index import LocalIndex
from tests.support.own_tools import PROJECT
from tests.support.projects import FAILS, ONE_ENGINE, PYTHON, file_texts, needs_tool, run_pasted, wait_until

PASSWORD = "FAKE-keyring/p@ss"
KEYRING = f"""#!/bin/sh
echo "$@" >> "$0.asked"
case "$*" in *creds*) echo me;; esac
echo '{PASSWORD}'
"""


@pytest.fixture
def set_variables(tmp_path, monkeypatch):
    """Return a function that sets variables, on a machine without settings of its own."""
    monkeypatch.chdir(tmp_path)
    for name in (
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "PIP_CERT",
        "PIP_FIND_LINKS",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setattr(silent_servers, "_silent_origins", {})
    for name in ("UV_CACHE_DIR", "REPRO_CACHE_DIR", "XDG_CONFIG_HOME", "UV_CREDENTIALS_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))

    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


@pytest.fixture
def acme_index():
    index = LocalIndex()
    index.wheel("acme", "1")
    yield index
    index.paused.clear()
    index.close()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Return a folder with a company's authority in trusted/, and a server's certificate that it signed."""
    folder = tmp_path_factory.mktemp("certificates")
    (folder / "trusted").mkdir()
    issue = f"{needs_tool('openssl')} req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    commands = [
        f"{issue} -subj /CN=company -keyout ca.key -out trusted/ca.pem",
        f"{issue} -subj /CN=other -keyout other.key -out other.pem",
        f"{issue} -subj /CN=index -keyout index.key -out index.pem -CA trusted/ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        "cat index.pem index.key > client.pem",
    ]
    subprocess.run(" && ".join(commands), shell=True, cwd=folder, check=True, capture_output=True)
    return folder


def serve_over_tls(index, certificates, *, wants_a_client=False):
    """Make the index speak TLS with the company's certificate, and return its new URL."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "index.pem", certificates / "index.key")
    if wants_a_client:
        context.load_verify_locations(certificates / "trusted/ca.pem")
        context.verify_mode = ssl.CERT_REQUIRED
    index._server.socket = context.wrap_socket(index._server.socket, server_side=True)
    return index.url.replace("http:", "https:")


def listed_by_the_harness(settings):
    return [str(version) for version in Index(settings).releases("acme", None)]


def resolved_by_uv(settings):
    return list(Uv(settings.here, settings).compile(Path(sys.executable), ["acme"], [], None).values())


both_clients = pytest.mark.parametrize("list_versions", [listed_by_the_harness, resolved_by_uv])


@both_clients
@pytest.mark.parametrize(
    ("table", "variables"),
    [
        ({"allow-insecure-host": ["127.0.0.1"]}, {"REQUESTS_CA_BUNDLE": "{}/other.pem"}),
        ({"allow-insecure-host": ["https://127.0.0.1"]}, {}),
        ({}, {"UV_INSECURE_HOST": "127.0.0.1"}),
        ({}, {"PIP_TRUSTED_HOST": "127.0.0.1"}),
        ({}, {"SSL_CERT_FILE": "{}/trusted/ca.pem", "REQUESTS_CA_BUNDLE": "{}/other.pem"}),
        ({}, {"SSL_CERT_DIR": "{}/trusted"}),
        ({}, {"SSL_CERT_FILE": "{}/other.pem", "PIP_CERT": "{}/trusted/ca.pem"}),
        ({}, {"REQUESTS_CA_BUNDLE": "{}/trusted/ca.pem"}),
    ],
)
def test_a_companys_certificate_is_accepted_by_each_setting(
    set_variables, acme_index, certificates, list_versions, table, variables
):
    set_variables(PIP_INDEX_URL=serve_over_tls(acme_index, certificates))
    set_variables(**{name: value.format(certificates) for name, value in variables.items()})

    assert list_versions(machine_settings_with(table, Path.cwd())) == ["1"]


@pytest.mark.slow
@both_clients
def test_a_certificate_that_nothing_vouches_for_is_refused(
    set_variables, acme_index, certificates, list_versions
):
    set_variables(PIP_INDEX_URL=serve_over_tls(acme_index, certificates), UV_HTTP_RETRIES=0)

    with pytest.raises(SetupError, match="certificate"):
        list_versions(
            machine_settings_with({"allow-insecure-host": ["example.org", "127.0.0.1:1"]}, Path.cwd())
        )


@both_clients
@pytest.mark.parametrize("name", ["SSL_CLIENT_CERT", "PIP_CLIENT_CERT"])
def test_a_client_certificate_is_shown(set_variables, acme_index, certificates, list_versions, name):
    set_variables(PIP_INDEX_URL=serve_over_tls(acme_index, certificates, wants_a_client=True))
    set_variables(SSL_CERT_FILE=certificates / "trusted/ca.pem", **{name: certificates / "client.pem"})

    assert list_versions(machine_settings_with({}, Path.cwd())) == ["1"]


@both_clients
def test_pips_proxy_is_used(set_variables, acme_index, list_versions, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    set_variables(PIP_INDEX_URL="http://127.0.0.1:1/simple", PIP_PROXY=acme_index.url.removesuffix("/simple"))

    assert list_versions(machine_settings_with({}, Path.cwd())) == ["1"]


@pytest.fixture
def keyring(set_variables, acme_index, tmp_path):
    program = tmp_path / "bin/keyring"
    program.parent.mkdir()
    program.write_text(KEYRING)
    program.chmod(0o755)
    set_variables(PATH=f"{program.parent}:/usr/bin:/bin")
    acme_index.credentials = f"me:{PASSWORD}"
    return program


@both_clients
@pytest.mark.parametrize(
    ("user", "table", "variables"),
    [
        ("me@", {"keyring-provider": "subprocess"}, {"PIP_KEYRING_PROVIDER": "disabled"}),
        ("me@", {}, {"UV_KEYRING_PROVIDER": "subprocess", "PIP_KEYRING_PROVIDER": "disabled"}),
        ("me@", {}, {"PIP_KEYRING_PROVIDER": "subprocess", "PIP_NO_INPUT": "1"}),
        ("", {}, {}),
    ],
)
def test_a_keyring_gives_the_password(
    set_variables, acme_index, keyring, list_versions, user, table, variables
):
    set_variables(PIP_INDEX_URL=acme_index.url.replace("//", f"//{user}"), **variables)

    assert list_versions(machine_settings_with(table, Path.cwd())) == ["1"]


@both_clients
def test_uv_asks_the_keyring_for_the_name_too_where_an_index_says_so(
    set_variables, acme_index, keyring, list_versions
):
    set_variables(PIP_KEYRING_PROVIDER="disabled")
    index = {"url": acme_index.url, "default": True, "authenticate": "always"}

    assert list_versions(
        machine_settings_with({"keyring-provider": "subprocess", "index": [index]}, Path.cwd())
    ) == ["1"]


@both_clients
@pytest.mark.parametrize("variables", [{"PIP_KEYRING_PROVIDER": "disabled"}, {"PIP_NO_INPUT": "1"}])
def test_a_keyring_that_is_turned_off_is_not_asked(
    set_variables, acme_index, keyring, list_versions, variables
):
    set_variables(PIP_INDEX_URL=acme_index.url.replace("//", "//me@"), **variables)

    with pytest.raises(SetupError):
        list_versions(machine_settings_with({}, Path.cwd()))
    assert not keyring.with_suffix(".asked").exists()


def test_the_login_of_uvs_own_store_is_used(set_variables, acme_index):
    acme_index.credentials = f"me:{PASSWORD}"
    set_variables(UV_DEFAULT_INDEX=acme_index.url)
    settings = machine_settings_with({}, Path.cwd())
    Uv(settings.here, settings).run(
        "log in", "auth", "login", acme_index.url, "-u", "me", "--password", PASSWORD
    )

    assert listed_by_the_harness(settings) == ["1"]


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["uv", "pip"])
def test_a_keyrings_password_serves_an_upgrade_and_reaches_no_file(project, index, tmp_path, tool):
    index.credentials = f"me:{PASSWORD}"
    for version in "12":
        index.wheel("acme", version)
    index.source("acme", "3", "import os\nraise SystemExit(str(dict(os.environ)))", "2021-01-01")
    project.write("../bin/keyring", KEYRING).chmod(0o755)
    project.write("app.py", "import acme")
    project.variables |= {"UV_DEFAULT_INDEX": "", "PATH": f"{tmp_path}/bin:{project.variables['PATH']}"}
    if tool == "uv":
        table = f'index = [{{url = "{index.url.replace("//", "//me@")}", default = true}}]'
        settings = f'[tool.uv]\nkeyring-provider = "subprocess"\n{table}'
        project.write("pyproject.toml", f'{PROJECT}dependencies = ["acme>=1"]\n{settings}')
        assert run_pasted(project, "uv lock -P acme==1").returncode == 0
    else:
        project.variables["PIP_INDEX_URL"] = index.url
        project.write("requirements.txt", "acme==1")

    broken = project.repro("gate", "--upgrade", "acme==3", "--python", PYTHON)
    shown = broken.output + str(file_texts(broken.out))
    run = project.repro("upgrade", "--python", PYTHON)

    assert broken.code == 3
    assert "PATH" in shown
    assert [(move["name"], move["after"]) for move in run.upgrade["moves"]] == [("acme", "2")]
    assert "FAKE" not in shown + run.output + str(file_texts(run.out))


@ONE_ENGINE
def test_an_image_is_built_with_a_keyrings_password_and_does_not_keep_it(project, index, own_images, engine):
    index.credentials = f"me:{PASSWORD}"
    index.wheel("acme", "1")
    program = project.write("../bin/keyring", KEYRING)
    program.chmod(0o755)
    project.case("private", f"import acme\n{FAILS}", dependencies=["acme"])
    project.variables |= {
        "UV_DEFAULT_INDEX": index.url.replace("//", "//me@"),
        "UV_KEYRING_PROVIDER": "subprocess",
        "PATH": f"{program.parent}:{project.variables['PATH']}",
    }

    run = project.repro("run", "--backend", "docker")

    histories = [engine.history(image["Id"]) for image in engine.images(own_images)]
    assert run.code == 0
    assert histories
    assert "FAKE" not in run.output + str(file_texts(run.out)) + str(histories)


def test_pips_files_count_in_pips_order(set_variables, tmp_path, monkeypatch):
    files = {
        "XDG_CONFIG_HOME/pip/pip.conf": "[global]\nindex-url = user\nproxy = user\n[install]\ncert = user",
        ".venv/pip.conf": "[global]\nindex_url = site\ncert = site\nconstraint = site",
        ".venv/pyvenv.cfg": "",
        "named.conf": "[global]\nconstraint = named",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def values():
        options = pip_options(project_environment(tmp_path), tmp_path)
        keys = ("index-url", "cert", "proxy", "constraint")
        return [options[key].value if key in options else None for key in keys]

    monkeypatch.delenv("PIP_CONFIG_FILE")
    assert values() == ["site", "user", "user", "site"]
    set_variables(PIP_CONFIG_FILE=tmp_path / "named.conf", PIP_INDEX_URL="variable")
    assert values() == ["variable", "site", None, "named"]
    set_variables(VIRTUAL_ENV=tmp_path / "active")
    assert project_environment(tmp_path) == tmp_path / "active"


@pytest.mark.slow
@both_clients
def test_a_silent_index_is_waited_for_once_and_named(set_variables, acme_index, list_versions, monkeypatch):
    monkeypatch.setattr(silent_servers, "PATIENCE", (1, 1))
    set_variables(UV_DEFAULT_INDEX=acme_index.url)
    acme_index.paused.set()

    for client in (list_versions, listed_by_the_harness, resolved_by_uv):
        with pytest.raises(silent_servers.SilentServer, match=acme_index.url):
            client(machine_settings_with({}, Path.cwd()))

    assert len(acme_index.requests) == 2


@pytest.mark.slow
@both_clients
def test_an_index_that_answers_again_is_asked_again(set_variables, acme_index, list_versions, monkeypatch):
    monkeypatch.setattr(silent_servers, "PATIENCE", (1, 1))
    monkeypatch.setattr(silent_servers, "_SECONDS_BETWEEN_CHECKS", 0.1)
    set_variables(UV_DEFAULT_INDEX=acme_index.url)
    acme_index.paused.set()
    with pytest.raises(silent_servers.SilentServer):
        list_versions(machine_settings_with({}, Path.cwd()))

    acme_index.paused.clear()
    wait_until(lambda: not silent_servers._silent_origins, 10)

    assert list_versions(machine_settings_with({}, Path.cwd())) == ["1"]


@pytest.mark.slow
def test_a_slow_download_is_not_cut_off(set_variables, acme_index, monkeypatch, tmp_path):
    monkeypatch.setattr(silent_servers, "PATIENCE", (1, 1))
    handler = acme_index._server.RequestHandlerClass

    def trickle(self, content, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        if self.command != "GET":
            return
        for start in range(0, len(content), 50):
            self.wfile.write(content[start : start + 50])
            time.sleep(0.2)

    monkeypatch.setattr(handler, "_send", trickle)
    set_variables(UV_DEFAULT_INDEX=acme_index.url)
    uv = Uv(tmp_path, machine_settings_with({}, Path.cwd()))
    python = uv.create_environment(tmp_path / "environment", Path(sys.executable))
    started = time.monotonic()

    uv.install(python, ["acme==1"], None)

    assert time.monotonic() - started > sum(silent_servers.PATIENCE)
    assert subprocess.run([python, "-c", "import acme"]).returncode == 0
