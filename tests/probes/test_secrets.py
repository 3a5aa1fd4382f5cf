"""What the team's code reads from `.env` files, credential files and secret variables is in no output."""

import pytest

from harness.system.credential_files import secrets_in
from harness.system.secrecy import Secret, Secrets
from tests.support.projects import PYTHON, file_texts

GATE = ["gate", "--upgrade", "lib==2", "--python", PYTHON]
# The text of each file, and the secrets in it.
FILES = {
    ".env": ('\ufeffexport DB_PW="hunter2" # old\r\nMAGIC=swordfish\r\nEPOCHS=3', ["hunter2", "swordfish"]),
    "prod.env": ("DATABASE_URL=postgres://app:s3cret@db.example.org/shop", ["s3cret"]),
    ".api-token": ("madeup-token\n", ["madeup-token"]),
    ".netrc": ("machine example.org login kim password tiger5", ["tiger5"]),
    ".pgpass": ("example.org:5432:shop:kim:tiger5\n", ["tiger5"]),
    "credentials": ("[default]\naws_secret_access_key = madeup/Key+1\n", ["madeup/Key+1"]),
    "settings.yaml": ("database:\n  user: kim\n  password: 'ab1'\n", ["ab1"]),
    "service.json": ('{"name": "shop", "apiKey": "madeup-key"}', ["madeup-key"]),
    "db.env": ('CONN="Server=db;Uid=kim;Pwd=tiger5"', ["tiger5"]),
    "secrets.yaml": ("db:\n  password: >-\n    tiger5\n  user: kim\n", ["tiger5"]),
    "credentials.csv": ("User name,Password\nkim,tiger5\n", ["tiger5"]),
    "local_settings.py": ('API_KEY = "tiger5"\npassword = epochs\n', ["tiger5"]),
    "deploy": ("-----BEGIN PRIVATE KEY-----\nMADEUPMADEUP\n-----END PRIVATE KEY-----", ["MADEUPMADEUP"]),
}


def secrets_of_file(folder, name, text):
    """Write a file, and return the secrets that are read from it."""
    (folder / name).write_text(text, encoding="utf-8")
    return Secrets(secrets_in(folder / name))


@pytest.mark.parametrize("name", FILES)
def test_a_files_secrets_are_masked_and_nothing_else(tmp_path, name):
    text, secret_words = FILES[name]

    secrets = secrets_of_file(tmp_path, name, text)

    for word in secret_words:
        assert secrets.masked(f"bad login {word}!") == "bad login ****!"
    assert secrets.masked("kim ran 3 epochs of shop on postgres") == "kim ran 3 epochs of shop on postgres"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_file_as_windows_saves_it_is_read_too(tmp_path, encoding):
    (tmp_path / "secrets.yaml").write_text("# K\xf6ln\r\npassword\xa0: tiger5\r\n", encoding=encoding)

    assert secrets_in(tmp_path / "secrets.yaml") == [Secret("tiger5")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("keras.json", '{"floatx": "float32", "backend": "tensorflow"}'),
        ("rows.json", '[{"key": "region", "token": "the", "max_tokens": 4096}]'),
        (".env", "DEBUG=true\nSEED=42\nAPI_KEY=\n"),
    ],
)
def test_settings_and_data_are_no_secrets(tmp_path, name, text):
    assert not secrets_of_file(tmp_path, name, text).has_any()


def test_a_setting_that_names_a_package_or_a_file_is_not_masked(tmp_path):
    secrets = secrets_of_file(tmp_path, ".env", "BACKEND=tensorflow\nPASSWORD=numpy\n")

    secrets.add_public_words(["tensorflow", "numpy"])

    assert secrets.masked("tensorflow needs numpy") == "tensorflow needs ****"


def test_a_very_short_secret_is_masked_only_as_a_word():
    assert Secrets([Secret("42")]).masked("pin 42, not 1420 or 3.42") == "pin ****, not 1420 or 3.42"


@pytest.mark.slow
def test_no_report_log_or_written_file_has_a_secret_that_the_code_read(project, index, tmp_path, isolation):
    index.wheel("lib", "1", code="def login(*words): return 'Token ' + words[0]")
    index.wheel("lib", "2", code="def login(*words): raise ValueError(f'bad login {words}')")
    project.write("requirements.txt", "lib==1")
    project.write(".env", "API=madeup-7f3a9c1e5b2d4086")
    project.write("local_settings.py", "API_KEY = 'madeup-setting'")
    project.write(".gitignore", "local_settings.py")
    home = tmp_path / "home"
    home.mkdir()
    (home / ".shop").write_text("madeup-home")
    (home / "sourced").write_text("export DB_PASSWORD=madeup-shell")
    project.write("run.sh", ". ~/sourced && python job.py")
    project.write(
        "job.py",
        """
        import gzip, os, pathlib, lib, local_settings
        words = [pathlib.Path(".env").read_text().split("=")[1], (pathlib.Path.home() / ".shop").read_text()]
        words += [os.environ.get("DB_PASSWORD"), os.environ["PIN"]]
        print(words, flush=True)
        open("copy.txt", "w").write(words[0])
        gzip.open("copy.gz", "wt").write(words[0] * 3)
        lib.login(*words, local_settings.API_KEY)
        """,
    )
    options = ["--script=job.py", "--check=bash run.sh", "--env=PIN"]

    run = project.repro(*GATE, *options, HOME=str(home), PIN="tiger5")

    all_output = run.output + "".join(file_texts(run.out).values())
    assert run.finding_names("introduced") == ["lib.login", "bash run.sh", "job.py"]
    assert run.gate["written"] == []
    assert "bad login ('****', '****', '****', '****', '****')" in all_output
    assert "madeup" not in all_output
    assert "tiger5" not in all_output
