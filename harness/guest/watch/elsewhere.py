"""Loaded by each Python that a watched program starts: a function that is sent there calls the recorder."""

import builtins
import os
import sys
from collections import defaultdict

# Its presence in the environment's folder says that there was such a process.
STARTED = "other-processes"


class Nothing:
    def shown(self, number: int, position: int, value: object) -> object:
        return value

    def printed(self, number: int, result: object) -> object:
        return result

    def function_ends(self, numbers: object) -> None:
        pass


def stand_in(watch: str, live: str) -> None:
    vars(builtins).update({watch: Nothing(), live: defaultdict(bool)})
    note_a_process()


def note_a_process() -> None:
    os.close(os.open(os.path.join(sys.prefix, STARTED), os.O_CREAT))
