"""The search for the newest set that works.

It tries everything at its newest, goes back to a set that works, and then raises each held package as far as
it goes. Bugs come and go, so a bisection only gets near. Every later release is then tried beside the rest.
Where a package has simply removed something, spot checks take the place of most of those tries.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from harness.formats.upgrade import Fault
from harness.search.newest.holding import indirect_holds, more_holds, with_companions
from harness.search.newest.knowledge import Knowledge, exactly
from harness.search.newest.spot_checks import rule_out_by_spot_checks
from harness.search.newest.together import JointMoves, joint_moves
from harness.search.newest.world import Versions, World, public_version

# With fewer releases left, trying several at once would mostly try too many.
FEWEST_FOR_A_BATCH = 5


class NewestSetSearch:
    """A search for the newest set that works. It can be stopped at any point.

    `announce` is told what is being tried.
    """

    def __init__(self, world: World, announce: Callable[[str], None] = lambda _: None) -> None:
        self.world = world
        self.knowledge = Knowledge(world)
        # The set from which packages are raised.
        self.base: Versions = world.old
        # The best set that has passed a whole gate.
        self.proved: Versions | None = None
        # The faults of the last set that failed on the way back.
        self.last_faults: Sequence[Fault] = ()
        # The joint moves of which only some combinations were tried.
        self.cut_short: list[JointMoves] = []
        self._announce = announce
        # By package and version, what each later release met when it was last tried.
        self._failures: dict[str, dict[str, Sequence[Fault]]] = {}
        # Those of these releases that did not only fail by the catalog's word.
        self._seen_to_fail: set[tuple[str, str]] = set()
        # The faults of the first set, in which nothing was held.
        self._faults_at_newest: Sequence[Fault] = ()
        # The packages all of whose later releases were ruled out beside `base`.
        self._settled: set[str] = set()
        # Packages with an error that moving others along did not mend.
        self._without_companions: set[tuple[str, str]] = set()

    def run(self) -> None:
        """Search until no package can go further. Raise NoAnswer if no set can be allowed."""
        self._go_back_until_it_works()
        for name in self._packages_behind():
            self._bisect(name)
        while True:
            while unsettled := [name for name in self._packages_behind() if name not in self._settled]:
                for name in unsettled:
                    self._try_every_later_release(name)
            if not self._move_some_together():
                return

    def faults_at(self, name: str, version: str) -> Sequence[Fault]:
        """Return the faults that this release has shown."""
        return self.knowledge.own_faults.get((name, version)) or self._failures.get(name, {}).get(version, ())

    def untried(self, name: str) -> list[str]:
        """Return the package's later releases that have not been ruled out."""
        if name in self._settled:
            return []
        return [version for version in self._later_releases(name) if not self.faults_at(name, version)]

    def expected_to_fail(self, name: str) -> list[str]:
        """Return the later releases that were ruled out without a run, since the catalog expects a bug."""
        seen = {*self._seen_to_fail, *self.knowledge.own_faults}
        failed = self._failures.get(name, {})
        return [
            version
            for version in self._later_releases(name)
            if version in failed and (name, version) not in seen
        ]

    def newest_that_works(self, name: str, releases: Sequence[str]) -> str | None:
        """Return the newest of these releases that works beside the result, which stays as it is."""
        remaining = list(releases)
        while trial := self._beside_the_rest({name: remaining}):
            self._announce(f"{name} {trial[name]}, beyond your bound")
            faults = self.knowledge.judge_wholly(trial, self.knowledge.faults_of(name))
            if not faults:
                return trial[name]
            self.knowledge.add_faults(name, faults)
            remaining = _without(remaining, trial[name])
            self._spot_check(name, remaining)
            remaining = [version for version in remaining if (name, version) not in self.knowledge.own_faults]
        return None

    def _packages_behind(self) -> list[str]:
        """Return the packages that have later releases. Those that were blamed come first."""
        names = dict.fromkeys([*self.knowledge.holds, *self.world.asked])
        return [name for name in names if name in self.base and self._later_releases(name)]

    def _later_releases(self, name: str) -> list[str]:
        return self.knowledge.releases_above(name, self.base[name])

    def _go_back_until_it_works(self) -> None:
        """Start with everything at its newest, and hold more packages back until a set passes."""
        known = self.knowledge
        while versions := known.newest(known.holds, self.world.old):
            if known.holds:
                self._announce(f"all but {', '.join(known.holds)} at their newest")
            else:
                self._announce("all at their newest")
            if known.holds and versions == self.world.old and self.world.old_works:
                return
            faults = known.judge_wholly(versions, list(known.faults.values()))
            if not faults:
                self._accept(versions)
                return
            if not self._faults_at_newest:
                self._faults_at_newest = faults
            self.last_faults = faults
            self.base = self.world.old if self.world.old_works else versions
            self._announce("packages held back, to find the one to blame")
            new_holds = more_holds(known, versions, faults)
            if not new_holds:
                return
            known.holds |= new_holds

    def _bisect(self, name: str) -> None:
        """Raise a blamed package by bisection.

        Good sets come early in this way, and the other packages are then near their final versions.
        """

        def fails(version: str) -> bool:
            if (name, version) in self.knowledge.own_faults:
                return True
            return not self._passing_set(name, self._beside_the_rest({name: [version]}))

        hopeful = self._spot_check(name, self.untried(name))
        if hopeful and self._try_raising(name, self._beside_the_rest({name: [hopeful]})):
            return
        while self.knowledge.faults_of(name):
            later = self._later_releases(name)
            # The newest release is what was blamed, so it is not tried again.
            first_failing = bisect_left(later, x=True, hi=max(len(later) - 1, 0), key=fails)
            if first_failing == 0:
                return
            version = later[first_failing - 1]
            if self._try_raising(name, self._beside_the_rest({name: [version]})):
                return
            # The whole gate has refused it. Another bisection helps only if that has shown a new fault.
            if not fails(version):
                return

    def _try_every_later_release(self, name: str) -> None:
        if name in self.base:
            self._spot_check(name, self.untried(name))
            self._rule_out_in_batches(name)
            remaining = self.knowledge.usable_releases(name, self.base[name])
            while remaining := [version for version in remaining if version in self._later_releases(name)]:
                trial = self._beside_the_rest({name: remaining})
                if not trial or name not in trial:
                    break
                self._try_raising(name, trial)
                remaining = _without(remaining, trial[name])
        self._settled.add(name)

    def _spot_check(self, name: str, releases: Sequence[str]) -> str | None:
        """Rule out those of the releases that spot checks can, and return the newest that passed one."""

        def trial_of(version: str) -> Versions | None:
            self._announce(f"{name} {version}, to confirm its spot check")
            return self._beside_the_rest({name: [version]})

        return rule_out_by_spot_checks(self.knowledge, name, releases, trial_of)

    def _rule_out_in_batches(self, name: str) -> None:
        """Try several releases at once, from the newest down, while they have the package's own faults."""
        batch_size = self.world.at_once
        own_faults = [fault for fault in self.knowledge.faults_of(name) if fault.owner == name]
        if not own_faults or batch_size <= 1:
            return

        def make_trial(version: str, untried_count: int) -> Versions | None:
            self._announce(_progress_message(name, version, untried_count))
            return self._beside_the_rest({name: [version]})

        remaining = self.knowledge.usable_releases(name, self.base[name])[1:]
        while len(remaining) >= FEWEST_FOR_A_BATCH:
            batch = remaining[-batch_size:]
            remaining = remaining[:-batch_size]
            untried_count = self._untried_count()
            makers = [partial(make_trial, version, untried_count) for version in reversed(batch)]
            trials = [trial for trial in self.world.look_ahead(makers, own_faults) if trial]
            for trial in trials:
                faults = self.knowledge.judge(trial, own_faults)
                if not faults:
                    return
                self._record_failure(name, trial, faults)
            if not trials and not self._beside_the_rest({name: remaining}):
                return

    def _untried_count(self) -> int:
        return sum(len(self.untried(name)) for name in self._packages_behind())

    def _move_some_together(self) -> bool:
        """Try releases of related packages together, and return whether that gave a better set."""
        failures = {name: self._failed_releases(name) for name in self._packages_behind()}
        self.cut_short = []
        for moves in joint_moves(self.knowledge, failures, self._faults_at_newest):
            for move in moves.likeliest:
                trial = self._beside_the_rest(exactly(move))
                self._announce(" with ".join(f"{name} {version}" for name, version in move.items()))
                if trial and not self.knowledge.judge_wholly(trial, self.knowledge.faults_of(*move)):
                    self._accept(trial)
                    return True
            if moves.left_out:
                self.cut_short.append(moves)
        return False

    def _failed_releases(self, name: str) -> dict[str, Sequence[Fault]]:
        """Return the faults of each later release that has failed, the newest first."""
        faults_by_version = {}
        for version in reversed(self._later_releases(name)):
            if faults := self.faults_at(name, version):
                faults_by_version[version] = faults
        return faults_by_version

    def _try_raising(self, name: str, trial: Versions | None) -> bool:
        """Accept the package's release in the trial if the gate allows it, and return whether it did.

        The packages that its old release held back go as far as they can with it, if that is allowed too.
        """
        passing = self._passing_set(name, trial)
        if not trial or not passing:
            return False
        for versions in filter(None, [self._with_the_rest_freed(name, passing), passing]):
            faults = self.knowledge.judge(versions, None)
            if not faults:
                self._accept(versions)
                return True
        self._record_failure(name, trial, faults)
        return False

    def _passing_set(self, name: str, trial: Versions | None) -> Versions | None:
        """Return the trial or a set near it, if that has none of the package's known faults."""
        if not trial or name not in trial:
            return None
        self._announce(_progress_message(name, trial[name], self._untried_count()))
        faults = self.knowledge.judge(trial, self.knowledge.faults_of(name))
        if not faults:
            return trial
        self._record_failure(name, trial, faults)
        if any(fault.owner == name for fault in faults):
            return None
        for nearby in self._nearby_sets(name, trial, faults[0]):
            if nearby and not self.knowledge.judge(nearby, self.knowledge.faults_of(name)):
                return nearby
        return None

    def _nearby_sets(self, name: str, trial: Versions, fault: Fault) -> Iterator[Versions | None]:
        """Yield sets with the same release of this package, in which the fault may be gone."""
        if name not in self.world.asked:
            # It may work only with the newer packages that need it.
            yield self._with_the_rest_freed(name, trial)
            return
        pin = {name: trial[name]}
        if fault.owner:
            # The owner's release is known to be faulty now, so a new resolution avoids it.
            yield self._beside_the_rest(exactly(pin))
            return

        known = self.knowledge
        moved_or_held = [
            package
            for package, version in trial.items()
            if version != self.base.get(package) or package in known.holds
        ]
        if holds := indirect_holds(known, trial, fault, moved_or_held):
            known.holds = holds | known.holds
            yield known.resolve(known.limits(trial) | exactly(pin | holds), trial)

        # Companions that did not mend this error before get another try only beside the newest release.
        if (name, fault.error) in self._without_companions and known.releases_above(name, trial[name]):
            return
        accompanied = with_companions(known, trial, fault)
        if not accompanied:
            self._without_companions.add((name, fault.error))
        yield accompanied

    def _record_failure(self, name: str, trial: Versions, faults: Sequence[Fault]) -> None:
        self._failures.setdefault(name, {})[trial[name]] = faults
        if not self.knowledge.is_only_expected(trial, faults):
            self._seen_to_fail.add((name, trial[name]))
        self.knowledge.add_faults(name, faults)
        self.knowledge.holds.setdefault(name, self.base[name])

    def _beside_the_rest(self, choices: dict[str, Sequence[str]]) -> Versions | None:
        """Resolve the choices, with the other packages as near to the base as they can stay."""
        rest = {name: version for name, version in self.base.items() if name not in choices}
        # An indirect package gives way to one that was asked for, and to no other.
        may_not_go_back = self.knowledge.holds if choices.keys().isdisjoint(self.world.asked) else ()
        return self.knowledge.resolve(self.knowledge.limits(self.base, may_not_go_back) | choices, rest)

    def _with_the_rest_freed(self, name: str, trial: Versions) -> Versions | None:
        """Return the newest set that keeps this package and the held ones as they are in the trial."""
        held = {package: trial[package] for package in (*self.knowledge.holds, name) if package in trial}
        return self.knowledge.newest(held, trial)

    def _accept(self, versions: Versions) -> None:
        self.base = versions
        self.proved = versions
        self.knowledge.holds = {name: versions[name] for name in self.knowledge.holds if name in versions}
        self._settled.clear()


def _progress_message(name: str, version: str, untried_count: int) -> str:
    return f"{name} {version} (releases left to try: at most {untried_count})"


def _without(releases: Sequence[str], tried: str) -> list[str]:
    """Return the releases without the one that was tried. A local build stands for its release."""
    return [version for version in releases if public_version(version) != public_version(tried)]
