"""The variables that the harness's uv runs with: the user's, less their opinions on versions."""

import os

from harness.resolve import silent_servers
from harness.resolve.build_variables import variables_for_a_build
from harness.resolve.settings import IndexSettings

# These would change what is resolved, or where it is installed.
_IGNORED_VARIABLES = (
    "CONDA_PREFIX",
    "PYTHONHOME",
    "PYTHONPATH",
    "UV_BUILD_CONSTRAINT",
    "UV_COMPILE_BYTECODE",
    "UV_CONSTRAINT",
    "UV_EXCLUDE",
    "UV_EXCLUDE_NEWER",
    "UV_MANAGED_PYTHON",
    "UV_NO_MANAGED_PYTHON",
    "UV_OVERRIDE",
    "UV_PRERELEASE",
    "UV_PYTHON",
    "UV_PYTHON_PREFERENCE",
    "UV_REQUIRE_HASHES",
    "UV_RESOLUTION",
    "UV_SYSTEM_PYTHON",
    "UV_VENV_SEED",
    "VIRTUAL_ENV",
    "UV_DEV",
    "UV_NO_DEV",
    "UV_NO_GROUP",
    "UV_NO_DEFAULT_GROUPS",
    "UV_NO_SOURCES",
    "UV_NO_SOURCES_PACKAGE",
)


def variables_for_uv(settings: IndexSettings) -> dict[str, str]:
    """Return uv's variables. Indexes go by variable, so that their passwords are in no command line."""
    added = {"UV_INSECURE_HOST": " ".join(settings.insecure_hosts), **settings.access.uv_variables()}
    if settings.from_pip or settings.from_files:
        added["UV_DEFAULT_INDEX"] = settings.default or ""
        added["UV_INDEX"] = " ".join(settings.indexes)
        added["UV_INDEX_STRATEGY"] = settings.strategy
    inherited = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    return inherited | {name: value for name, value in added.items() if value}


def variables_for_building(settings: IndexSettings) -> dict[str, str]:
    """Return the variables for a build of the team's project. It runs once, so uv itself makes both tries."""
    limits = {}
    if not silent_servers.chosen_timeout():
        limits = {"UV_HTTP_TIMEOUT": str(sum(silent_servers.PATIENCE) // 2), "UV_HTTP_RETRIES": "1"}
    return variables_for_a_build(limits | variables_for_uv(settings) | login_variables(settings))


def login_variables(settings: IndexSettings) -> dict[str, str]:
    """Return the variables that give uv its indexes with the logins from pip's keyring."""
    if not settings.access.pip_keyring or not (settings.from_pip or settings.from_files):
        return {}
    variables = {}
    if settings.default:
        variables["UV_DEFAULT_INDEX"] = with_keyring_login(settings.default, settings)
    if settings.indexes:
        variables["UV_INDEX"] = " ".join(with_keyring_login(index, settings) for index in settings.indexes)
    return variables


def with_keyring_login(index: str, settings: IndexSettings) -> str:
    """Return the index's URL with its login written out, if pip has a keyring that uv may not know of."""
    if not settings.access.pip_keyring:
        return index
    # Its libraries take longer to import than a locked project takes to list.
    from harness.resolve.client import with_login

    return with_login(index, settings)
