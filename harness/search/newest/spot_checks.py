"""Rules out many releases of a package at once, where it has removed something that the team uses.

A spot check runs only the imports, names and calls that failed, beside packages that were not resolved for
that release. That alone rules nothing out. Of the releases whose checks come out alike, the oldest gets an
ordinary try, and only if that shows the same error do the later ones share its faults.
"""

from collections.abc import Callable, Sequence

from harness.formats.upgrade import Fault, SpotCheck
from harness.search.newest.knowledge import Knowledge
from harness.search.newest.world import Versions, public_version

# Fewer releases are as quickly tried one by one.
FEWEST_RELEASES = 4
# Batches double in size. A large one shares more work, but downloads more releases below the first good one.
LARGEST_BATCH = 16
# Gives the set in which a release would have an ordinary try, or None if it fits none.
_TrialOf = Callable[[str], Versions | None]


def rule_out_by_spot_checks(
    known: Knowledge, name: str, releases: Sequence[str], trial_of: _TrialOf
) -> str | None:
    """Rule out releases from the newest down. Return the first that passes its spot check, if any does."""
    beside = known.newest_sets_with_own_faults.get(name)
    if not beside:
        return None
    faults = [fault for fault in known.faults.values() if fault.owner == name]
    unknown = [
        version
        for version in releases
        if public_version(version) < public_version(beside[name])
        and (name, version) not in known.own_faults
        and not any(known.world.expects({**beside, name: version}, fault) for fault in faults)
    ]
    if len(unknown) < FEWEST_RELEASES:
        return None
    failing, passing = _check_from_the_newest_down(known, name, unknown, beside, faults)
    _confirm_from_the_oldest_up(known, name, failing, trial_of)
    return passing


def _check_from_the_newest_down(
    known: Knowledge, name: str, releases: Sequence[str], beside: Versions, faults: Sequence[Fault]
) -> tuple[dict[str, SpotCheck], str | None]:
    """Return the checks that failed, the newest first, and the release with which that ended, if any."""
    failing: dict[str, SpotCheck] = {}
    batch_size = FEWEST_RELEASES
    while releases:
        batch = releases[-batch_size:]
        releases = releases[:-batch_size]
        checks = known.world.spot_check(name, batch, beside, faults)
        if not checks:
            break
        for version in filter(checks.__contains__, reversed(batch)):
            if not checks[version].errors:
                return failing, version
            failing[version] = checks[version]
        batch_size = min(2 * batch_size, LARGEST_BATCH)
    return failing, None


def _confirm_from_the_oldest_up(
    known: Knowledge, name: str, failing: dict[str, SpotCheck], trial_of: _TrialOf
) -> None:
    confirmed: dict[SpotCheck, list[Fault]] = {}
    for version, check in reversed(failing.items()):
        if check in confirmed:
            if confirmed[check]:
                known.own_faults[name, version] = list(confirmed[check])
                known.only_spot_checked.add((name, version))
        elif trial := trial_of(version):
            known.add_faults(name, known.judge(trial, known.faults_of(name)))
            own_faults = known.own_faults.get((name, trial.get(name, version)), [])
            is_seen = any(error in fault.error for error in check.errors for fault in own_faults)
            confirmed[check] = own_faults if is_seen else []
