"""What a cause's own error says of the package to blame, before any trial."""

from dataclasses import replace

import pytest

from harness.comparison.finding import LibraryName
from harness.core.conditions import Clause
from harness.gate.causes.grouping import FindingGroup
from harness.gate.causes.suspects import Suspects
from harness.probes.api.findings import API
from harness.probes.shared_kinds import IMPORT
from harness.probes.tests.probe import TEST
from tests.support.fake_upgrade import FakeUpgrade
from tests.support.values import CASE
from tests.support.workbench import broken_finding

OLD = "lib==1 base==1 tensorflow==1 keras==1 dropped==1 steady==1"
NEW = "lib==2 base==2 tensorflow==2 keras==2 steady==1"
NO_ATTRIBUTE = "AttributeError: module '{}' has no attribute 'old'"
CANNOT_IMPORT = "ImportError: cannot import name 'old' from '{}'"
REFUSED_ARGUMENT = "TypeError: got an unexpected keyword argument 'size'"


def suspects_of(old=OLD, new=NEW, **options):
    upgrade = FakeUpgrade(old, new, **options)
    return Suspects(upgrade.comparison, {move.name: move for move in upgrade.moves})


def failed_test(message, *places, **fields):
    return FindingGroup([broken_finding(TEST, "t.py::test", message, *places, **fields)])


def failed_call(name, message, **fields):
    library_name = LibraryName(name, is_imported=False)
    return FindingGroup([broken_finding(API, name, message, library_name=library_name, **fields)])


def failed_import(name, message, **fields):
    library_name = LibraryName(name, is_imported=True)
    return FindingGroup([broken_finding(IMPORT, name, message, library_name=library_name, **fields)])


def test_the_only_package_that_moved_is_evident_unless_a_variable_changed_too():
    group = failed_test("assert 1 == 2")

    assert suspects_of("lib==1", "lib==2").evident(group) == ["lib"]
    assert suspects_of("lib==1", "lib==2", to_env=["MODE=new"]).evident(group) == []


@pytest.mark.parametrize(
    ("group", "evident"),
    [
        pytest.param(failed_test("assert 1 == 2"), [], id="nothing is named"),
        pytest.param(failed_test("ValueError: lib is unhappy"), [], id="a word is no proof"),
        pytest.param(failed_test("SyntaxError: no", culprit="base"), ["base"], id="the probe's culprit"),
        pytest.param(failed_test("SyntaxError: no", culprit="steady"), [], id="a culprit that stayed"),
        pytest.param(failed_import("lib", CANNOT_IMPORT.format("base")), ["base"], id="a missing name"),
        pytest.param(failed_import("lib", CANNOT_IMPORT.format("steady")), [], id="its package stayed"),
        pytest.param(failed_test("No module named 'dropped'"), ["dropped"], id="only the old side has it"),
        pytest.param(failed_call("lib.f", REFUSED_ARGUMENT), ["lib"], id="a refused argument"),
        pytest.param(failed_call("lib.f", "ValueError: too large"), [], id="another error of a call"),
        pytest.param(failed_import("lib", REFUSED_ARGUMENT), [], id="refused deep inside an import"),
        pytest.param(failed_call("tensorflow.keras.f", REFUSED_ARGUMENT), ["keras"], id="an alias"),
    ],
)
def test_among_several_moves_only_the_package_with_the_lost_name_is_evident(group, evident):
    assert suspects_of().evident(group) == evident


def test_an_alias_is_its_own_packages_where_the_other_is_not_installed():
    suspects = suspects_of("tensorflow==1 lib==1", "tensorflow==2 lib==2")

    assert suspects.evident(failed_call("tensorflow.keras.f", REFUSED_ARGUMENT)) == ["tensorflow"]


def test_a_name_that_no_package_has_is_pythons_if_that_moved_and_the_team_asks_for_it():
    error = NO_ATTRIBUTE.format("collections")
    on_another_python = suspects_of(new_python="3.12")

    assert on_another_python.evident(failed_call("collections.old", error)) == ["python"]
    assert on_another_python.evident(failed_test(error)) == []
    assert on_another_python.evident(failed_call("steady.old", NO_ATTRIBUTE.format("steady"))) == []
    assert suspects_of().evident(failed_call("collections.old", error)) == []


def test_a_new_side_that_cannot_be_built_leaves_what_the_old_side_knows():
    suspects = suspects_of(unbuildable=["lib==2"])

    assert suspects.evident(failed_test(NO_ATTRIBUTE.format("base"))) == ["base"]


@pytest.mark.parametrize(
    ("group", "owner"),
    [
        pytest.param(failed_call("lib.old", NO_ATTRIBUTE.format("lib")), "lib", id="its own attribute"),
        pytest.param(failed_call("lib.f", REFUSED_ARGUMENT), "lib", id="its own argument"),
        pytest.param(failed_import("lib.old", CANNOT_IMPORT.format("lib")), "lib", id="its own import"),
        pytest.param(
            failed_call("tensorflow.keras.f", "TypeError: tensorflow.keras.f takes no size"),
            "keras",
            id="the alias is in the message",
        ),
        pytest.param(failed_test(NO_ATTRIBUTE.format("lib")), None, id="no line of the team's asks"),
        pytest.param(failed_import("lib", CANNOT_IMPORT.format("base")), None, id="another's name"),
        pytest.param(failed_import("lib", CANNOT_IMPORT.format("collections")), None, id="Python's name"),
        pytest.param(failed_import("lib", "ValueError: bad size"), None, id="deep inside an import"),
        pytest.param(failed_call("lib.f", "TypeError: base is too new"), None, id="it blames another"),
        pytest.param(failed_call("steady.f", REFUSED_ARGUMENT), None, id="it did not move"),
        pytest.param(failed_call("dropped.f", REFUSED_ARGUMENT), None, id="it is not installed"),
        pytest.param(failed_call("lib.f", REFUSED_ARGUMENT, after="gone"), None, id="the use is gone"),
    ],
)
def test_a_release_owns_only_what_it_refuses_the_team_by_itself(group, owner):
    assert suspects_of().owner(group) == owner


def test_the_likeliest_are_the_known_bugs_then_the_lines_the_tracebacks_and_the_messages():
    names = ["named", "outer", "inner", "asked", "known", "bystander"]
    old = " ".join(f"{name}==1" for name in names)
    suspects = suspects_of(f"{old} steady==1", f"{old.replace('1', '2')} steady==1")
    frames = [f"/cache/site-packages/{name}/core.py:1: in f" for name in ("outer", "inner", "steady")]
    group = failed_call("asked.f", "ValueError: named is unhappy", traceback="\n".join(frames))
    case = replace(CASE, affected=((Clause("known", ">=2"),),))

    assert suspects.likely(replace(group, case=case)) == ["known", "asked", "inner", "outer", "named"]


def test_the_folders_of_the_cache_name_no_suspect():
    group = failed_test("OSError: cannot read /cache/base/lib/python3.11/site-packages/keras/a.so")

    assert suspects_of().likely(group) == ["keras"]


@pytest.mark.parametrize(("place", "likely"), [("a.py:2", ["base", "lib"]), ("b.py:2", ["lib", "base"])])
def test_what_the_failing_file_calls_is_likelier_than_what_other_files_call(tmp_path, place, likely):
    (tmp_path / "a.py").write_text("import base, steady\nbase.f()\nsteady.f()")
    (tmp_path / "b.py").write_text("import lib\nlib.f()")

    assert suspects_of(folder=tmp_path).likely(failed_test("assert 1 == 2", place)) == likely
