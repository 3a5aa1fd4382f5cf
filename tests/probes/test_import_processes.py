"""A framework is imported seldom, and a failure still counts only in its file's own order."""

from itertools import combinations, permutations

import pytest

from harness.analysis.imports.statements import Import, ImportUse, SetVariable
from harness.core.verdict import COULD_NOT_TEST
from harness.guest import imports as guest_imports
from harness.probes.imports.contexts import ImportContext, SoundContexts
from harness.probes.imports.processes import families_of, start_up_to_a_framework
from harness.probes.imports.screening import Screening, first_processes
from tests.support.projects import PYTHON

GATE = ["gate", "--from", "requirements.txt", "--upgrade", "lib==2", "--python", PYTHON, "--no-run"]
HELPERS = ["one", "two", "three", "four"]


def program(*steps):
    return tuple(ImportUse(Import(step)) if isinstance(step, str) else step for step in steps)


def packages_of(process):
    return [step.package for step in process if isinstance(step, Import)]


def framework_imports(processes):
    return sum(bool(start_up_to_a_framework(family[0], ["tf"])) for family in families_of(processes, ["tf"]))


def test_all_orders_of_five_packages_take_two_imports_of_the_framework_and_keep_every_pair():
    orders = list(permutations(["tf", *HELPERS]))

    processes = first_processes([program(*order) for order in orders], ["tf"], dict, Screening.PAIRS)

    tried = [packages_of(process) for process in processes]
    assert framework_imports(processes) == 2
    assert {pair for order in tried for pair in combinations(order, 2)} == set(permutations(orders[0], 2))
    assert all([package] in tried for package in orders[0])


def test_whole_orders_keep_each_programs_order_however_many_there_are():
    orders = list(permutations(["tf", *HELPERS]))

    processes = first_processes([program(*order) for order in orders], ["tf"])

    assert set(orders) <= {tuple(packages_of(process)) for process in processes}


def test_a_package_is_tried_before_the_framework_and_before_all_that_load_it():
    orders = [("addon",), *(("addon", *order) for order in permutations(HELPERS)), ("one", "tf", "addon")]
    orders += permutations(["tf", *HELPERS])
    required = {**dict.fromkeys(["tf", *HELPERS], ()), "addon": {"tf"}}

    processes = first_processes(
        [program(*order) for order in orders], ["tf"], lambda: required, Screening.PAIRS
    )

    with_both = [order for order in map(packages_of, processes) if {"addon", "tf"} <= set(order)]
    assert with_both
    assert all(order.index("tf") < order.index("addon") for order in with_both)


def test_a_variable_that_is_set_after_the_framework_needs_no_import_of_that():
    late = SetVariable("LATE", "1")
    programs = [program(*order) for order in permutations(["tf", *HELPERS])]
    programs += [program(*order, "tf", late, "five") for order in permutations(HELPERS)]

    processes = first_processes(programs, ["tf"], dict, Screening.PAIRS)

    assert framework_imports(processes) == 2
    assert {process[:2] for process in processes if Import("five") in process} == {(Import("tf"), late)}


def test_packages_that_are_not_installed_are_tried_together():
    programs = [program(*order) for order in permutations(["tf", *HELPERS])]

    processes = first_processes(programs, ["tf"], lambda: {"tf": (), "one": ()})

    with_absent_ones = [packages_of(process) for process in processes if Import("two") in process]
    assert [set(order) - {"two", "three", "four"} for order in with_absent_ones] == [{"tf", "one"}, set()]


def test_a_glance_has_every_import_once():
    programs = [program(*order) for order in permutations(["tf", *HELPERS])]

    (process,) = first_processes([*programs, program("lonely")], ["tf"], dict, Screening.ONE_ORDER)

    assert sorted(packages_of(process)) == sorted(["tf", "lonely", *HELPERS])


@pytest.mark.parametrize(
    ("failed_after", "asked", "is_sound"),
    [("", "ab", True), ("", "bc", False), ("", "ad", False), ("ac", "ab", False)],
)
def test_an_import_passes_between_two_contexts_that_it_passed_in_unless_it_has_failed_between_them(
    failed_after, asked, is_sound
):
    def after(packages):
        return ImportContext((), frozenset(packages))

    assert (after(asked) in SoundContexts([after("a"), after("abc")], [after(failed_after)])) is is_sound


def test_the_guest_exits_with_the_code_whose_result_is_not_kept():
    assert guest_imports.COULD_NOT_TEST == COULD_NOT_TEST


@pytest.fixture
def team(project, index):
    """Return a project with a stand-in for JAX, which prints a line whenever it is imported."""
    index.wheel("jax", "1", code="import os\nPID = os.getpid()\nprint('jax is loading')")
    project.write("requirements.txt", "jax==1\nlib==1\nother==1")
    index.wheel("other", "1", files={"other/__init__.py": "", "other/part.py": ""})
    return project


@pytest.mark.slow
def test_imports_and_calls_share_one_import_of_the_framework_on_each_side(team, index):
    index.wheel("lib", "1", code="def area(size, old=0): ...")
    index.wheel("lib", "2", code="def area(size): ...")
    team.write("a.py", "import jax, lib, other\nlib.area(1, old=2)")

    run = team.repro(*GATE)

    assert [finding["used_at"] for finding in run.gate["introduced"]] == [["a.py:2"]]
    logs = (team.root / "reports/logs").glob("*uses-of-libraries*@[ft][ro]*")
    loading = [log.name for log in logs if "jax is loading" in log.read_text()]
    assert loading
    assert all(name.startswith("import-jax") for name in loading)


@pytest.mark.slow
@pytest.mark.parametrize("in_a_fork", ["raise RuntimeError('forked')", "os._exit(1)"])
def test_what_fails_only_in_a_fork_is_no_break(team, index, in_a_fork):
    index.wheel("lib", "2", code=f"import os, jax\nif jax.PID != os.getpid(): {in_a_fork}")
    index.wheel("lib", "1")
    team.write("a.py", "import jax, lib")
    team.write("b.py", "import jax, other, other.part")

    run = team.repro(*GATE)

    assert (run.code, run.finding_names("introduced"), run.finding_names("unknown")) == (0, [], [])


@pytest.mark.slow
@pytest.mark.parametrize(("failed_before", "broken"), [(False, ["lib"]), (True, [])])
def test_among_many_orders_a_failure_in_one_counts_only_if_it_is_new(team, index, failed_before, broken):
    clash = "import sys\nif 'jax' not in sys.modules: raise RuntimeError('import jax first')"
    index.wheel("lib", "1", code=clash if failed_before else "")
    index.wheel("lib", "2", code=clash)
    for number, order in enumerate(permutations(["jax", *HELPERS])):
        team.write(f"sound{number}.py", f"import {', '.join(order)}, other, lib")
    team.write("odd.py", "import lib, jax")

    run = team.repro(*GATE)

    assert (run.finding_names("introduced"), run.finding_names("unknown")) == (broken, [])
    assert run.code == len(broken)
    assert len(list((team.root / "reports/logs").glob("import-*"))) < 45
    assert [finding["used_at"] for finding in run.gate["introduced"]] == [["odd.py:1"]] * len(broken)


@pytest.mark.slow
@pytest.mark.parametrize("also_blocked", [False, True])
def test_a_clash_of_three_among_many_orders_is_found_unless_something_else_blocks(team, index, also_blocked):
    for name in HELPERS[:3]:
        index.wheel(name, "1")
    clash = "import sys\nif [name for name in sys.modules if name in {0}] == {0}: raise RuntimeError('clash')"
    index.wheel("lib", "1", code="def area(): ...")
    index.wheel("lib", "2", code=clash.format(["two", "other", "three", "one"]))
    team.write("requirements.txt", "lib==1\nother==1\none==1\ntwo==1\nthree==1")
    for order in permutations(["other", *HELPERS[:3]]):
        for position in (0, 2, 4):
            packages = [*order[:position], "lib", *order[position:]]
            team.write(f"{'_'.join(packages)}.py", f"import {', '.join(packages)}")
    if also_blocked:
        team.write("area.py", "from lib import area")

    run = team.repro(*GATE)

    places = [finding["used_at"] for finding in run.gate["introduced"]]
    assert (run.code, places) == (1, [["area.py:1" if also_blocked else "two_other_three_one_lib.py:1"]])
    assert any("three or more packages" in question for question in run.gate["left_out"]) is also_blocked
