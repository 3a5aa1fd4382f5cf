"""Which of the user's variables the build of the team's own project gets."""

import re
from collections.abc import Mapping

_INDEX_VARIABLES = r"UV_(?!PUBLISH_)\w+|PIP_\w+|\w+_PROXY|SSL_\w+|(REQUESTS|CURL)_CA_BUNDLE|NETRC"
_COMPILER_VARIABLES = (
    r"CC|CXX|FC|AR|(C|CXX|CPP|LD|F|RUST)FLAGS|(C|C_INCLUDE_|CPLUS_INCLUDE_|LIBRARY_|LD_LIBRARY_)PATH"
    r"|PKG_CONFIG_\w+|CMAKE_\w+|CUDA_(HOME|PATH)|(CARGO|RUSTUP|JAVA)_HOME|SETUPTOOLS_\w+"
)
_USER_VARIABLES = r"PATH|HOME|USER|LOGNAME|XDG_\w+|LANG|LC_\w+|TZ|PYENV_\w+"
_BUILD_VARIABLE = re.compile(f"{_INDEX_VARIABLES}|{_COMPILER_VARIABLES}|{_USER_VARIABLES}", re.IGNORECASE)


def variables_for_a_build(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a build needs to fetch its tools and to compile."""
    return {name: value for name, value in variables.items() if _BUILD_VARIABLE.fullmatch(name)}
