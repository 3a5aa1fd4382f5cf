"""pip's options, from its files and variables, in pip's own order of precedence."""

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from harness.core.errors import UsageError
from harness.system.files import read_text
from harness.system.source_files import repository_of

_CONFIG_NAME = "pip.conf"
_OTHER_SPELLINGS = {"pypi-url": "index-url", "no-dependencies": "no-deps", "only-dependencies": "only-deps"}


@dataclass(frozen=True)
class PipOption:
    """An option under the `name` that the user gave it. Without a `file`, it is a variable."""

    name: str
    value: str
    file: Path | None = None


def is_on(value: object) -> bool:
    """Return whether a switch is on, as pip and uv read one."""
    return str(value).lower() in ("1", "true", "t", "yes", "y", "on")


def pip_options(environment: Path, here: Path) -> dict[str, PipOption]:
    """Return the options with which `pip install` of this environment would run in the folder `here`."""
    sections: dict[str, dict[str, PipOption]] = {"global": {}, "install": {}}
    for path in _config_files(environment, here):
        parser = _parse_config(path)
        for section, options in sections.items():
            if not parser.has_section(section):
                continue
            for name, value in parser.items(section):
                options[_canonical_key(name)] = PipOption(name, value, path)
    variables = {
        _canonical_key(name.removeprefix("PIP_")): PipOption(name, value)
        for name, value in os.environ.items()
        if name.startswith("PIP_")
    }
    # Any file's [install] outranks every file's [global], and an empty value sets nothing.
    in_force = {}
    for layer in (sections["global"], sections["install"], variables):
        in_force.update({key: option for key, option in layer.items() if option.value})
    return in_force


def project_environment(folder: Path) -> Path:
    """Return the environment in which the project in this folder is most likely installed."""
    harness_environment = Path(sys.prefix)
    virtual = os.environ.get("VIRTUAL_ENV")
    conda = os.environ.get("CONDA_PREFIX")
    # conda's base is active in every shell, whatever the project is.
    named_conda = None if os.environ.get("CONDA_DEFAULT_ENV") == "base" else conda
    activated = virtual or named_conda
    # The harness's own may be active only so that its command is found.
    harness_has_a_config = os.path.exists(harness_environment / _CONFIG_NAME)
    if activated and (Path(activated) != harness_environment or harness_has_a_config):
        return Path(activated)
    repository = repository_of(folder)
    for parent in (folder, *folder.parents):
        for name in (".venv", "venv"):
            if parent.is_relative_to(repository) and os.path.exists(parent / name / "pyvenv.cfg"):
                return parent / name
    return Path(virtual or conda or harness_environment)


def _config_files(environment: Path, here: Path) -> list[Path]:
    """Return the files that pip reads, the one that counts most last."""
    named_file = os.environ.get("PIP_CONFIG_FILE")
    if named_file == os.devnull:
        return []
    system_folders = platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)
    folders = [*map(Path, system_folders), Path("/etc")]
    if not (named_file and os.path.exists(here / named_file)):
        folders += [Path.home() / ".pip", platformdirs.user_config_path("pip")]
    files = [folder / _CONFIG_NAME for folder in (*folders, environment)]
    if named_file:
        files.append(here / named_file)
    return [path for path in files if os.access(path, os.R_OK)]


def _parse_config(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read_text(path))
    except configparser.Error:
        # The parser's own message quotes the line, which may hold a password.
        raise UsageError("is not a valid pip configuration. Check it with `pip config list`.", path) from None
    return parser


def _canonical_key(name: str) -> str:
    key = name.lower().replace("_", "-").removeprefix("--")
    return _OTHER_SPELLINGS.get(key, key)
