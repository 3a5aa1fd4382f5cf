"""Compares what the team's functions gave to one test on the two sides. It runs nothing."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.differences import compare_runs
from harness.comparison.values.leaves import Leaf
from harness.comparison.values.outcome import RUNS_FOR_A_NARROW_GAP, RUNS_FOR_A_STEADY_VALUE, Difference
from harness.comparison.values.recording import Execution, Recording
from harness.comparison.values.tolerance import Tolerance
from harness.guest.watch.events import (
    FORM,
    GIVEN,
    ITS_DEFAULT,
    LAYOUT,
    NUMBER,
    OWN_OBJECT_MARK,
    RETURNED,
    RETURNED_LABEL,
    STATISTIC,
    Leaves,
    Site,
)
from harness.probes.tests.recordings import Exchange, SuiteValues

# One run of each side sets two random values apart if one is this many times the size of the other.
FACTOR_FOR_ONE_NUMBER = 1.5
FACTOR_FOR_MANY_NUMBERS = 5
_INDEX = re.compile(r"\[\d+\]")
# A function by its file and its dotted name, with the role of an exchange and whether that is direct.
_Channel = tuple[str, str, str, bool]
# One leaf among a test's results: the value's label, which of its kind it is, and the path in it.
Spot = tuple[str, int, str]


@dataclass(frozen=True)
class ResultDifference:
    """A difference in a result, with the exchanges in which the first run of each side had it."""

    difference: Difference
    old: Exchange
    new: Exchange
    # The first difference in what the test had given to the team's functions by then, if there is one.
    in_the_inputs: Difference | None = None

    @property
    def spot(self) -> Spot:
        return self.difference.label, self.difference.execution_index, self.difference.path

    @property
    def runs_needed(self) -> int:
        """How often each side has to run for it to stand. A suite has many chances for a coincidence."""
        needed = self.difference.runs_needed
        # A class or a flag that an untrained model gives may well be the same five times in a row.
        leaf = self.difference.new[0]
        may_be_a_coin = (
            self.new.follows_a_draw and leaf.kind != LAYOUT and not isinstance(leaf.content, float)
        )
        if may_be_a_coin or needed > RUNS_FOR_A_STEADY_VALUE:
            return max(needed, RUNS_FOR_A_NARROW_GAP)
        return needed

    @property
    def may_be_chance_alone(self) -> bool:
        """Whether it follows a framework's random numbers, and leaves the value's shape and rough size."""
        if not self.old.follows_a_draw and not self.new.follows_a_draw:
            return False
        if LAYOUT in (self.difference.old[0].kind, self.difference.new[0].kind):
            return False
        pairs = zip(self.old.values.values(), self.new.values.values(), strict=False)
        return all(_are_roughly_alike(old, new) for old, new in pairs)


@dataclass(frozen=True)
class ResultComparison:
    """The outcome of comparing the results of one test."""

    differences: Sequence[ResultDifference] = ()
    value_count: int = 0
    # The functions that gave the old side's test a result, and have no partner among the new side's.
    unpaired: Sequence[str] = ()


def compare_results(
    old: Sequence[SuiteValues],
    new: Sequence[SuiteValues],
    tolerance: Tolerance,
    edit: SourceEdit,
    *,
    has_edited_inputs: bool = False,
) -> ResultComparison:
    """Compare the runs of one test. An object of the team's counts as an input only if those were edited."""
    new_runs = [_by_channel(run, None) for run in new]
    old_runs = [_by_channel(run, edit) for run in old]
    runs = [*old_runs, *new_runs]
    sites = {channel: _site_of(exchanges[0]) for channel, exchanges in new_runs[0].items()}
    sites = {channel: site for channel, site in sites.items() if _is_comparable(channel, runs)}
    may_depend_on_chance = any(run.may_depend_on_chance for run in (*old, *new))
    recordings = [_recording_of(run, sites, may_depend_on_chance=may_depend_on_chance) for run in runs]
    comparison = compare_runs(recordings[: len(old)], recordings[len(old) :], tolerance, ran_to_the_end=True)

    channels = {site.key: channel for channel, site in sites.items()}
    positions = {id(exchange): position for position, exchange in enumerate(new[0].exchanges)}
    found = []
    for difference in comparison.differences:
        channel = channels[difference.site.key]
        index = difference.execution_index
        found.append(ResultDifference(difference, old_runs[0][channel][index], new_runs[0][channel][index]))
    found.sort(key=lambda result: positions[id(result.new)])

    differences = []
    in_the_inputs = None
    for result in found:
        if result.new.site.role == RETURNED and result.difference.is_in_a_result:
            differences.append(replace(result, in_the_inputs=in_the_inputs))
        elif _is_another_input(result.difference, counts_own_objects=has_edited_inputs):
            in_the_inputs = in_the_inputs or result.difference

    results = {channel: exchanges for channel, exchanges in old_runs[0].items() if channel[2] == RETURNED}
    paired = [zip(results[channel], new_runs[0][channel], strict=False) for channel in sites.keys() & results]
    value_count = len(
        [pair for pairs in paired for pair in pairs if all(side.shows_something for side in pair)]
    )
    unpaired = [
        exchanges[0].site.names[0]
        for channel, exchanges in results.items()
        if channel not in sites and exchanges[0].is_direct and exchanges[0].shows_something
    ]
    return ResultComparison(differences, value_count, unpaired)


def _by_channel(run: SuiteValues, edit: SourceEdit | None) -> dict[_Channel, list[Exchange]]:
    """Return the run's exchanges by their functions, as those are called after the `edit`."""
    exchanges = defaultdict(list)
    for exchange in run.exchanges:
        file = exchange.site.file
        name = exchange.site.names[0]
        if edit and (scope := edit.new_scope(file, name)) and scope.statements:
            file = str(scope.statements[0].location.path)
            name = scope.name
        exchanges[file, name, exchange.site.role, exchange.is_direct].append(exchange)
    return dict(exchanges)


def _is_comparable(channel: _Channel, runs: Sequence[dict[_Channel, list[Exchange]]]) -> bool:
    """Return whether every run has the channel. A library's calls pair only if it always makes as many."""
    counts = {len(run.get(channel, ())) for run in runs}
    is_direct = channel[3]
    return 0 not in counts and (is_direct or len(counts) == 1)


def _site_of(exchange: Exchange) -> Site:
    """Return the site of an exchange's channel. Its first name is a part of its key."""
    if exchange.is_direct:
        return exchange.site
    return replace(exchange.site, names=["through a library", *exchange.site.names])


def _recording_of(
    run: dict[_Channel, list[Exchange]], sites: dict[_Channel, Site], *, may_depend_on_chance: bool
) -> Recording:
    recording = Recording(may_depend_on_chance=may_depend_on_chance)
    for channel, site in sites.items():
        recording.sites[site.key] = site
        recording.executions[site.key] = [
            Execution({_label_of(label, site): leaves for label, leaves in exchange.values.items()})
            for exchange in run[channel]
        ]
        recording.counts[site.key] = len(run[channel])
    return recording


def _label_of(label: str, site: Site) -> str:
    function = site.names[-1]
    if site.role == GIVEN:
        return f"{function}'s argument {label}"
    if label == RETURNED_LABEL:
        return f"the result of {function}"
    return f"after {function}, {label}"


def _is_another_input(difference: Difference, *, counts_own_objects: bool) -> bool:
    if difference.site.role != GIVEN:
        return False
    if difference.label.endswith(OWN_OBJECT_MARK) and not counts_own_objects:
        # The team's own code has made it what it is.
        return False
    is_left_out_on_one_side = Leaf(FORM, ITS_DEFAULT) in (difference.old[0], difference.new[0])
    return not difference.gap.is_only_in_form or (is_left_out_on_one_side and counts_own_objects)


def _are_roughly_alike(old: Leaves, new: Leaves) -> bool:
    """Return whether each number and each array in a value has about the same size on both sides."""
    old_groups = _numbers_by_array(old)
    new_groups = _numbers_by_array(new)
    for path in old_groups.keys() & new_groups.keys():
        before = old_groups[path]
        after = new_groups[path]
        if all(map(math.isfinite, before)) != all(map(math.isfinite, after)):
            return False
        is_one_number = len(before) == 1 and "[]" not in path
        if is_one_number and isinstance(before[0], int) and before != after:
            return False
        if not is_one_number and isinstance(before[0], int):
            # The classes that an untrained model predicts may all be 0, or none.
            continue
        smaller, larger = sorted([math.hypot(*before), math.hypot(*after)])
        if larger > smaller * (FACTOR_FOR_ONE_NUMBER if is_one_number else FACTOR_FOR_MANY_NUMBERS):
            return False
    return True


def _numbers_by_array(leaves: Leaves) -> dict[str, list[float]]:
    """Return a value's numbers by their paths without the indices. Those of a long array are its first."""
    groups = defaultdict(list)
    for path, (kind, content) in leaves.items():
        if kind == NUMBER and content is not None:
            groups[_INDEX.sub("[]", path)].append(content)
        elif kind == STATISTIC and "root mean square" in path:
            groups[f"{path}[]"].append(content)
    return groups
