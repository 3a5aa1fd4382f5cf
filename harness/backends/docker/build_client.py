"""Has the engine build an image. A program of its own: only a closed connection cancels a build.

python -m harness.backends.docker.build_client FOLDER TAG NETWORK [NAME=VALUE]...
"""

import os
import sys

from harness.backends.docker.engine import Engine
from harness.core.errors import SetupError

FAILURE_MARK = "repro: the build failed: "
# A variable with the build's credentials, which no command line may show.
SECRETS_VARIABLE = "REPRO_BUILD_SECRETS"
# The SDK has no secret mounts. The engine keeps only the proxy arguments out of layers and history.
SECRETS_ARGUMENT = "ftp_proxy"


def build(folder: str, tag: str, network: str, *assignments: str) -> None:
    arguments = dict(assignment.split("=", 1) for assignment in assignments)
    # The engine caches a step apart if it has no argument at all, so builds without secrets get it too.
    arguments[SECRETS_ARGUMENT] = os.environ.get(SECRETS_VARIABLE, "")
    with Engine().client_for("build the image") as api:
        events = api.build(
            folder, tag, rm=True, forcerm=True, decode=True, buildargs=arguments, network_mode=network or None
        )
        for event in events:
            print(event.get("stream", ""), end="", flush=True)
            if "error" in event:
                raise SetupError(event["error"])
        # A connection that is cut between two events ends the stream like a success.
        api.inspect_image(tag)


if __name__ == "__main__":
    try:
        build(*sys.argv[1:])
    except SetupError as failure:
        sys.exit(f"\n{FAILURE_MARK}{failure}")
