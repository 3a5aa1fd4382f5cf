"""Which imports are made ahead of a script, and which scripts share them."""

import textwrap

import pytest

from harness.backends.base import Job
from harness.execution.forks import group_for_forks
from harness.execution.openings import read_opening

EITHER_BACKEND = """
    from importlib.util import find_spec
    import numpy
    if not find_spec("tensorflow"):
        os.environ["KERAS_BACKEND"] = "jax"
    import keras
"""


def modules_ahead(script, packages=()):
    opening = read_opening(textwrap.dedent(script).encode(), packages)
    return opening and opening.modules


@pytest.mark.parametrize(
    ("script", "modules"),
    [
        ("'''A docstring.'''\nimport os, b, a.c as c\nfrom d import e\nwork()\nimport f", ("b", "a.c", "d")),
        ("import os, a\nos.environ['X'] = '1'\nimport b", ("a",)),
        ("import os\nos.environ['X'] = '1'\nimport a", None),
        ("import a, sqlite3, b", ("a", "sqlite3", "b")),
        ("import sqlite3", None),
        ("import a\nif '--other' in sys.argv:\n    import b\nimport c", ("a",)),
        ("import a\ntry:\n    import b\nexcept ImportError:\n    pass", ("a",)),
        ("import a\nfrom . import b\nimport c", ("a",)),
        ("from a import find_spec\nif find_spec('b'):\n    import b\nimport c", ("a",)),
        ("from importlib.util import find_spec\nif find_spec('b.c'):\n    import b\nimport c", None),
        ("import a\ndef work():\n    from time import perf_counter", None),
        ("import a, gc", None),
        ("import a\nopen('/proc/self/status')", None),
        ("import a\n)", None),
    ],
)
def test_an_opening_ends_at_the_first_statement_that_may_do_more(script, modules):
    assert modules_ahead(script) == modules


def test_find_spec_is_answered_by_the_packages():
    assert modules_ahead(EITHER_BACKEND, ["tensorflow"]) == ("numpy", "keras")
    assert modules_ahead(EITHER_BACKEND, ["jax"]) == ("numpy",)


class FakeEnvironment:
    builds = cuda = ready = execute = shell = warm = NotImplemented

    def __init__(self, name="first", *, isolates=True):
        self._name = name
        self._isolates = isolates

    def identity(self):
        return self._name

    def packages(self):
        return {}

    def can_fork(self):
        return self._isolates


def job_in(environment, script, **fields):
    return environment, Job("job", script.encode(), 1, 1, **{"self_contained": True, **fields})


def test_jobs_share_an_interpreter_only_with_the_same_order_variables_and_environment():
    environment = FakeEnvironment()
    groups = group_for_forks(
        {
            "first": job_in(environment, "import a, b"),
            "second": job_in(environment, "import sys\nimport a as other\nimport b", args=("--flag",)),
            "longer": job_in(environment, "import a, b, c"),
            "another order": job_in(environment, "import b, a"),
            "a variable": job_in(environment, "import a, b", variables={"X": "1"}),
            "elsewhere": job_in(FakeEnvironment("second"), "import a, b"),
            "a team's": job_in(environment, "import a, b", self_contained=False),
            "confined": job_in(environment, "import a, b", confined=True),
        }
    )

    assert set(groups) == {"first", "second", "longer"}
    (group,) = set(groups.values())
    assert group.opening.modules == ("a", "b")


def test_a_framework_is_forked_even_for_one_job_but_never_without_isolation():
    environment = FakeEnvironment()
    scripts = ["import numpy", "import numpy\nwork()", "import numpy, tensorflow"]

    groups = group_for_forks({script: job_in(environment, script) for script in scripts})

    assert groups[scripts[2]].opening.modules == ("numpy", "tensorflow")
    assert group_for_forks({"job": job_in(FakeEnvironment(isolates=False), scripts[2])}) == {}
