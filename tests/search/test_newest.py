"""The search for the newest set, on made-up packages, against brute force."""

import itertools
import random
from dataclasses import dataclass, field

import pytest

from harness.formats.gate import Cause
from harness.formats.upgrade import Fault, SpotCheck
from harness.search.newest.search import NewestSetSearch
from harness.search.newest.world import NoAnswer


@dataclass
class Bug:
    """A made-up bug, which fails its test where each package of `when` has one of those versions."""

    name: str
    when: dict
    test: str = "test"
    # What its fault gives away. "opaque" names no package, "exit" not even an error, and "doubt" leaves no
    # answer. "named" names its packages, "own" is one package's own, and "known" is in the catalog.
    style: str = "opaque"

    def strikes(self, versions):
        return all(versions.get(name) in bad_versions for name, bad_versions in self.when.items())

    def fault(self):
        named = [] if self.style in ("opaque", "exit", "doubt") else list(self.when)
        owner = named[0] if self.style == "own" and len(named) == 1 else None
        error = "exit 1" if self.style == "exit" else self.name
        cause = Cause(reason=error, blame=[], proved=False, used_at=[], findings=[self.test], next=[])
        return Fault(
            error=error,
            kind="test",
            findings={self.test},
            cause=cause,
            suspects=named,
            mentions=named,
            evident=owner,
            owner=owner,
            doubt=self.style == "doubt",
        )


@dataclass
class MadeUpWorld:
    """A world of made-up packages, whose versions are "1", "2" and so on."""

    # How many releases each package has.
    counts: dict
    bugs: list
    # By package and version, what that release allows of other packages.
    requires: dict = field(default_factory=dict)
    indirect: tuple = ()
    old_works: bool = True
    # For each set, the tests of each of its evaluations. None stands for a whole gate.
    judged: dict = field(default_factory=dict)
    # After so many evaluations, the next one is interrupted.
    stop_after: int = 10**9
    at_once: int = 2
    # The releases that had a spot check, and those on which none can be made.
    spot_checked: list = field(default_factory=list)
    uncheckable: tuple = ()

    def __post_init__(self):
        self.old = dict.fromkeys(self.counts, "1")
        self.asked = [name for name in self.counts if name not in self.indirect]
        self.staying = dict.fromkeys(self.indirect, "1")

    def releases(self, name):
        return {str(number): number - self.counts[name] for number in range(1, self.counts[name] + 1)}

    def fits(self, versions):
        return all(
            versions.get(dependency, allowed[0]) in allowed
            for pin in versions.items()
            for dependency, allowed in self.requires.get(pin, {}).items()
        )

    def works(self, versions):
        return self.fits(versions) and not any(bug.strikes(versions) for bug in self.bugs)

    def resolve(self, choices, prefer, chosen=None):
        """Resolve by backtracking. `chosen` has the versions that are settled so far."""
        chosen = chosen or {}
        names = sorted(self.counts, key=lambda name: name in prefer)
        if len(chosen) == len(names):
            return chosen
        name = names[len(chosen)]

        def preferred_then_newest(version):
            return version != prefer.get(name), -int(version)

        for version in sorted(choices.get(name, self.releases(name)), key=preferred_then_newest):
            extended = chosen | {name: version}
            if self.fits(extended) and (resolution := self.resolve(choices, prefer, extended)):
                return resolution
        return None

    def judge(self, versions, only):
        key = frozenset(versions.items())
        tests = None
        if only is not None:
            tests = frozenset().union(*(fault.findings for fault in only))
        earlier_runs = self.judged.get(key, [])
        if not any(run is None or (tests and tests <= run) for run in earlier_runs):
            if self.evaluations >= self.stop_after:
                raise KeyboardInterrupt
            self.judged[key] = [*earlier_runs, tests]
        had_a_whole_gate = None in self.judged[key]
        # A test stops at its first failure.
        first_bugs = {bug.test: bug for bug in reversed(self.bugs) if bug.strikes(versions)}
        return [bug.fault() for test, bug in sorted(first_bugs.items()) if had_a_whole_gate or test in tests]

    def look_ahead(self, sets, only):
        return [make() for make in sets]

    def spot_check(self, name, releases, beside, faults):
        asked = {fault.error for fault in faults}
        checks = {}
        for version in releases:
            if version not in self.uncheckable:
                self.spot_checked.append(version)
                errors = {bug.name for bug in self.bugs if bug.strikes({**beside, name: version})} & asked
                checks[version] = SpotCheck(errors=errors, outcome=str(sorted(errors)))
        return checks

    def expects(self, versions, fault):
        return any(
            bug.style == "known" and bug.name == fault.error and bug.strikes(versions) for bug in self.bugs
        )

    @property
    def evaluations(self):
        return sum(map(len, self.judged.values()))


def searched(world):
    search = NewestSetSearch(world)
    search.run()
    return search


def random_world(seed, most_releases=4):
    chance = random.Random(seed)
    counts = {name: chance.randint(2, most_releases) for name in "abcde"[: chance.randint(2, 5)]}
    indirect = tuple(name for name in list(counts)[2:] if chance.random() < 0.3)

    def later(name):
        return [str(number) for number in range(2, counts[name] + 1)]

    def some_later(name):
        versions = later(name)
        return chance.sample(versions, chance.randint(1, len(versions)))

    bugs = []
    requires = {}
    for number in range(chance.randint(1, 4)):
        first, second = chance.sample(list(counts), 2)
        test = f"test{chance.randint(1, 3)}"
        style = chance.choice(["opaque", "named", "own", "known"])
        kind = chance.choice(["gap", "gap", "pair", "clash", "conflict", "needs"])
        if kind == "gap":
            bugs.append(Bug(f"bug{number}", {first: some_later(first)}, test, style))
        elif kind == "clash":
            bugs.append(
                Bug(f"bug{number}", {name: some_later(name) for name in (first, second)}, test, style)
            )
        elif kind == "pair":
            for ahead, behind in ((first, second), (second, first)):
                bugs.append(Bug(f"bug{number}{ahead}", {ahead: later(ahead), behind: ["1"]}, test, style))
        else:
            allowed = ["1", *later(second)[:-1]] if kind == "conflict" else later(second)
            for version in some_later(first):
                requires.setdefault((first, version), {})[second] = allowed
    return MadeUpWorld(counts, bugs, requires, indirect)


@pytest.mark.parametrize(("most_releases", "world_count"), [(4, 600), (9, 100)])
def test_no_later_release_of_a_package_works_beside_the_rest_of_the_result(most_releases, world_count):
    for seed in range(world_count):
        world = random_world(seed, most_releases)
        search = searched(world)

        result = dict(search.proved or world.old)
        assert world.works(result), seed
        assert not search.proved or None in world.judged[frozenset(result.items())], seed
        for name in {*world.asked, *search.knowledge.holds}:
            for later in range(int(result[name]) + 1, world.counts[name] + 1):
                assert not world.works(result | {name: str(later)}), (seed, name, later)


def test_nearly_always_no_set_at_all_is_newer_in_what_was_asked_for():
    """The misses need three packages to move at once, or an indirect one to stop short of its newest."""

    def is_beaten(world):
        result = searched(world).proved or world.old
        for chosen in itertools.product(*map(world.releases, world.counts)):
            rival = dict(zip(world.counts, chosen, strict=True))
            steps = [int(rival[name]) - int(result[name]) for name in world.asked]
            if min(steps) >= 0 and max(steps) > 0 and world.works(rival):
                return True
        return False

    misses = [seed for seed in range(600) if is_beaten(random_world(seed))]

    assert len(misses) <= 8


def test_where_all_is_well_it_takes_one_gate():
    world = MadeUpWorld(dict.fromkeys("abc", 5), [])

    assert (searched(world).proved, world.evaluations) == (dict.fromkeys("abc", "5"), 1)


@pytest.mark.parametrize("style", ["opaque", "own"])
def test_it_looks_past_bad_releases(style):
    for good in range(2, 20):
        bad = [str(number) for number in range(2, 21) if number != good]

        assert searched(MadeUpWorld({"a": 20}, [Bug("bug", {"a": bad}, style=style)])).proved == {
            "a": str(good)
        }


@pytest.mark.parametrize("style", ["opaque", "exit", "named"])
def test_a_pair_moves_together_though_its_newest_release_is_bad(style):
    versions = ["1", "2", "3", "4"]
    unequal = [
        Bug("unequal", {"a": [version], "b": set(versions) - {version}}, style=style) for version in versions
    ]
    world = MadeUpWorld({"a": 4, "b": 4, "c": 2}, [Bug("own", {"a": ["4"]}, style=style), *unequal])

    assert searched(world).proved == {"a": "3", "b": "3", "c": "2"}


@pytest.mark.parametrize("style", ["opaque", "named"])
@pytest.mark.parametrize("newest_is_bad", [False, True])
def test_an_indirect_package_is_held_so_that_the_direct_one_can_move(style, newest_is_bad):
    bugs = []
    if newest_is_bad:
        bugs.append(Bug("own", {"top": ["3"]}, style=style))
    bugs.append(Bug("deep", {"deep": ["4"], "top": ["2", "3"]}, style=style))
    requires = {("top", version): {"deep": ["2", "3", "4"]} for version in ("2", "3")}

    result = searched(MadeUpWorld({"top": 3, "deep": 4}, bugs, requires, ("deep",))).proved

    assert result == {"top": "2" if newest_is_bad else "3", "deep": "3"}


def test_releases_that_the_catalog_knows_to_be_bad_are_not_run():
    world = MadeUpWorld(
        {"a": 40}, [Bug("bug", {"a": [str(number) for number in range(3, 41)]}, style="known")]
    )

    search = searched(world)

    assert search.proved == {"a": "2"}
    assert {dict(pins)["a"] for pins in world.judged} == {"1", "2", "40"}
    assert search.expected_to_fail("a") == numbers(3, 39)


def numbers(first, last):
    return [str(number) for number in range(first, last + 1)]


def releases_tried(world):
    return sorted({int(dict(pins)["a"]) for pins in world.judged})


def test_releases_that_all_lack_a_name_take_one_try_and_a_spot_check_each():
    world = MadeUpWorld({"a": 60}, [Bug("gone", {"a": numbers(30, 60)}, style="own")])

    search = searched(world)

    assert search.proved == {"a": "29"}
    assert releases_tried(world) == [29, 30, 60]
    assert search.knowledge.only_spot_checked == {("a", version) for version in numbers(31, 59)}
    assert (search.untried("a"), search.expected_to_fail("a")) == ([], [])
    # The good releases are not all downloaded.
    assert "10" not in world.spot_checked


def test_each_new_error_gets_a_try_at_the_first_release_that_has_it():
    first = Bug("first", {"a": numbers(2, 20)}, "one", "own")
    second = Bug("second", {"a": numbers(12, 20)}, "two", "own")
    world = MadeUpWorld({"a": 20}, [first, second])

    search = searched(world)

    assert releases_tried(world) == [2, 12, 20]
    assert [len(search.faults_at("a", version)) for version in ("11", "12", "13")] == [1, 2, 2]


def test_a_release_without_a_spot_check_gets_a_try():
    bad = [version for version in numbers(2, 20) if version != "9"]
    world = MadeUpWorld({"a": 20}, [Bug("gone", {"a": bad}, style="own")], uncheckable=("9", "15"))

    assert searched(world).proved == {"a": "9"}
    assert 15 in releases_tried(world)


@pytest.mark.parametrize("error", ["gone", "another error"])
def test_spot_checks_that_a_try_does_not_confirm_rule_nothing_out(error):
    class Misleading(MadeUpWorld):
        def spot_check(self, name, releases, beside, faults):
            return dict.fromkeys(releases, SpotCheck(errors={error}, outcome="the same"))

    # The oldest release either works, or fails otherwise than its spot check.
    bad = ["20"] if error == "gone" else ["2", "20"]

    search = searched(Misleading({"a": 20}, [Bug("gone", {"a": bad}, style="own")]))

    assert (search.proved, search.knowledge.only_spot_checked) == ({"a": "19"}, set())


def test_beyond_a_bound_releases_are_spot_checked_too():
    class Bounded(MadeUpWorld):
        def releases(self, name):
            return {"1": 0}

    world = Bounded({"a": 30}, [Bug("gone", {"a": numbers(10, 30)}, style="own")])

    assert searched(world).newest_that_works("a", numbers(2, 30)) == "9"
    assert releases_tried(world) == [1, 9, 10, 30]


@pytest.mark.parametrize("style", ["own", "named", "opaque"])
def test_thirty_packages_with_two_culprits_take_at_most_25_evaluations(style):
    names = [f"package{number:02}" for number in range(30)]
    for seed in range(20):
        culprits = random.Random(seed).sample(names, 2)
        bugs = [Bug(name, {name: ["4", "5"]}, f"test_{name}", style) for name in culprits]
        world = MadeUpWorld(dict.fromkeys(names, 5), bugs)

        assert searched(world).proved == dict.fromkeys(names, "5") | dict.fromkeys(culprits, "3")
        assert world.evaluations <= 25, seed


def test_stopped_at_any_point_it_has_a_set_that_works_and_says_what_is_untried():
    bugs = [Bug("first", {"a": ["2", "5"]}, "one"), Bug("second", {"b": ["3", "4", "5"]}, "two")]
    uninterrupted = MadeUpWorld(dict.fromkeys("abc", 5), bugs)
    best = searched(uninterrupted).proved
    proved = []
    for count in range(uninterrupted.evaluations):
        world = MadeUpWorld(dict.fromkeys("abc", 5), bugs, stop_after=count)
        search = NewestSetSearch(world)
        with pytest.raises(KeyboardInterrupt):
            search.run()

        if search.proved:
            proved.append(search.proved)
        assert world.works(search.base)
        assert all(best[name] in (search.base[name], *search.untried(name)) for name in "abc")
    assert proved[0] == {"a": "1", "b": "1", "c": "5"}


def test_on_another_python_a_release_between_two_bad_ones_is_found():
    bugs = [Bug("too old", {"a": ["1", "2"]}, style="named"), Bug("too new", {"a": ["4"]}, style="named")]

    assert searched(MadeUpWorld({"a": 4, "b": 2}, bugs, old_works=False)).proved == {"a": "3", "b": "2"}
    bugs.append(Bug("the code itself", {}))
    assert searched(MadeUpWorld({"a": 4, "b": 2}, bugs, old_works=False)).proved is None


def test_what_has_no_answer_on_the_old_side_either_holds_no_package():
    world = MadeUpWorld(dict.fromkeys("abcdef", 3), [Bug("no server", {}, style="doubt")])

    with pytest.raises(NoAnswer):
        searched(world)
    assert world.evaluations == 2
