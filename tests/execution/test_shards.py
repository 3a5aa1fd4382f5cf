"""Dividing work between shards."""

from hypothesis import given
from hypothesis import strategies as st

from harness.execution.shards import LONGEST_BUNDLE, Work, divide_into_shards, estimate_seconds


def make_work(number, seconds, *environments, runner="cpu", setup=()):
    return Work((f"case{number}", "bug", "stack", runner), seconds, frozenset(environments), dict(setup))


def seconds_of(shards):
    return [round(load.seconds) for _, load in shards]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["cpu", "gpu"]), st.integers(0, 200), st.sets(st.integers(0, 30), max_size=2)
        ),
        min_size=1,
        max_size=40,
    ),
    st.integers(2, 12),
)
def test_all_work_has_one_shard_of_its_runner_and_environments_stay_whole(drawn, count):
    pools = {}
    for number, (runner, seconds, environments) in enumerate(drawn):
        pools.setdefault(runner, []).append(make_work(number, seconds, *environments, runner=runner))

    shards = divide_into_shards(pools, count, 256)

    assert len(pools) <= len(shards) <= count
    divided_bugs = [work.bug for _, load in shards for work in load.work]
    all_bugs = [work.bug for pool in pools.values() for work in pool]
    assert sorted(divided_bugs) == sorted(all_bugs)
    shard_of_environment = {}
    for number, (runner, load) in enumerate(shards):
        assert {work.bug[3] for work in load.work} == {runner}
        executing = [work for work in load.work if work.seconds]
        for work in executing:
            for environment in work.environments:
                assert shard_of_environment.setdefault((runner, environment), number) == number


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=60), st.integers(1, 10))
def test_no_shard_is_longer_than_another_by_more_than_its_shortest_work(seconds, count):
    shards = divide_into_shards(
        {"cpu": [make_work(number, duration) for number, duration in enumerate(seconds)]}, count, 256
    )

    assert len(shards) == min(count, len(seconds))
    for _, load in shards:
        assert load.seconds - min(work.seconds for work in load.work) <= min(seconds_of(shards))


def test_a_build_is_paid_for_once():
    built = [make_work(number, 10, number, setup={"horovod": 300}) for number in range(3)]
    plain = [make_work(number, 100, number) for number in range(3, 6)]

    assert seconds_of(divide_into_shards({"cpu": built + plain}, 2, 256)) == [330, 300]


def test_the_busier_runner_gets_more_shards():
    pools = {
        "cpu": [make_work(number, 100, number) for number in range(9)],
        "gpu": [make_work(number, 100, number, runner="gpu") for number in range(3)],
    }

    assert [runner for runner, _ in divide_into_shards(pools, 4, 256)] == ["cpu", "cpu", "cpu", "gpu"]


def test_ten_thousand_cells_fit_the_limit_also_in_one_environment():
    apart = divide_into_shards(
        {"cpu": [make_work(number, 120, number) for number in range(10_000)]}, None, 256
    )
    together = divide_into_shards(
        {"cpu": [make_work(number, 120, "one") for number in range(10_000)]}, None, 256
    )

    assert len(apart) == 256
    assert max(seconds_of(apart)) - min(seconds_of(apart)) <= 120
    assert max(seconds_of(together)) <= LONGEST_BUNDLE


def test_a_new_cell_is_estimated_from_its_case_and_then_from_all():
    earlier = {
        ("slow", "bug", "a", "cpu"): 100,
        ("quick", "bug", "a", "cpu"): 2,
        ("quick", "bug", "b", "cpu"): 4,
    }
    keys = [("slow", "bug", "a", "cpu"), ("quick", "bug", "new", "cpu"), ("new", "bug", "a", "cpu")]

    assert list(estimate_seconds(keys, earlier).values()) == [100, 3, 4]
