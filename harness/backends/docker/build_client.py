"""Has the engine build an image. A program of its own: only a closed connection cancels a build.

python -m harness.backends.docker.build_client FOLDER TAG NETWORK [NAME=VALUE]...
"""

import os
import sys

from harness.backends.docker.engine import Engine
from harness.core.errors import SetupError

FAILED = "repro: the build failed: "
# A variable with the build's credentials, which no command line may show.
SECRETS = "REPRO_BUILD_SECRETS"
# The SDK has no secret mounts. The engine keeps only the proxy arguments out of layers and history.
CARRIER = "ftp_proxy"


def build(folder: str, tag: str, network: str, *assignments: str) -> None:
    arguments = dict(assignment.split("=", 1) for assignment in assignments)
    arguments |= {CARRIER: os.environ[SECRETS]} if os.environ.get(SECRETS) else {}
    with Engine().asked_to("build the image") as api:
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
        sys.exit(f"\n{FAILED}{failure}")
