"""Everything at its newest; then back to a set that works; then each held package as far as it goes.

Bugs come and go, so a bisection only gets near. Every later release is then tried beside the rest.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from harness.formats.upgrade import Fault
from harness.search.newest.holding import indirect_holds, more_holds, with_companions
from harness.search.newest.knowledge import Knowledge, exactly
from harness.search.newest.together import JointMoves, joint_moves
from harness.search.newest.world import Versions, World, release

# With fewer releases left, trying several at once would mostly try too many.
MANY = 5


class NewestSet:
    """It can be stopped at any point. `proved` is then the best set that has passed a whole gate.

    `failures` has what each later release of a package met when it was last tried.
    """

    def __init__(self, world: World, tell: Callable[[str], None] = lambda _: None) -> None:
        self.world, self.known, self._tell = world, Knowledge(world), tell
        self.base: Versions = world.old
        self.proved: Versions | None = None
        self.failures: dict[str, dict[str, Sequence[Fault]]] = {}
        self.at_newest: Sequence[Fault] = ()
        self.last_faults: Sequence[Fault] = ()
        self.cut_short: list[JointMoves] = []
        # The packages all of whose later releases were ruled out beside `base`.
        self._settled: set[str] = set()
        # Packages with an error that moving others along did not mend.
        self._without_companions: set[tuple[str, str]] = set()

    def run(self) -> None:
        """Raises NoAnswer."""
        self._go_back_until_it_works()
        for name in self.short():
            self._bisect(name)
        while True:
            while waiting := [name for name in self.short() if name not in self._settled]:
                for name in waiting:
                    self._try_every_later_release(name)
            if not self._move_some_together():
                return

    def short(self) -> list[str]:
        """The packages that have later releases. Those that were blamed come first."""
        names = dict.fromkeys([*self.known.holds, *self.world.asked])
        return [name for name in names if name in self.base and self.known.above(name, self.base[name])]

    def faults_at(self, name: str, version: str) -> Sequence[Fault]:
        return self.known.owned.get((name, version)) or self.failures.get(name, {}).get(version, ())

    def untried(self, name: str) -> list[str]:
        later = [] if name in self._settled else self.known.above(name, self.base[name])
        return [one for one in later if not self.faults_at(name, one)]

    def newest_that_works(self, name: str, releases: Sequence[str]) -> str | None:
        """Of these releases, beside the result. It does not change the result."""
        left = list(releases)
        while trial := self._beside_the_rest({name: left}):
            self._tell(f"{name} {trial[name]}, beyond your bound")
            if not (faults := self.known.judge_wholly(trial, self.known.faults_of(name))):
                return trial[name]
            self.known.note(name, faults)
            left = _without(left, trial[name])
        return None

    def _go_back_until_it_works(self) -> None:
        known = self.known
        while versions := known.newest(known.holds, self.world.old):
            self._tell(
                f"all but {', '.join(known.holds)} at their newest" if known.holds else "all at their newest"
            )
            if known.holds and versions == self.world.old and self.world.old_works:
                break
            if not (faults := known.judge_wholly(versions, list(known.faults.values()))):
                self._accept(versions)
                break
            self.at_newest, self.last_faults = self.at_newest or faults, faults
            self.base = self.world.old if self.world.old_works else versions
            self._tell("packages held back, to find the one to blame")
            if not (more := more_holds(known, versions, faults)):
                break
            known.holds |= more

    def _bisect(self, name: str) -> None:
        """Good sets come early in this way, and the other packages are then near their last versions."""

        def fails(version: str) -> bool:
            return not self._passing(name, self._beside_the_rest({name: [version]}))

        while self.known.faults_of(name):
            later = self.known.above(name, self.base[name])
            # The newest is what was blamed.
            at = bisect_left(later, True, hi=max(len(later) - 1, 0), key=fails)
            if not at or self._raise(name, self._beside_the_rest({name: [later[at - 1]]})):
                return
            if not fails(later[at - 1]):
                return

    def _try_every_later_release(self, name: str) -> None:
        self._rule_out_many(name)
        left = self.known.usable(name, self.base[name]) if name in self.base else []
        while left := [one for one in left if one in self.known.above(name, self.base[name])]:
            trial = self._beside_the_rest({name: left})
            if not trial or name not in trial:
                break
            self._raise(name, trial)
            left = _without(left, trial[name])
        self._settled.add(name)

    def _rule_out_many(self, name: str) -> None:
        """From the newest down, several at once, while they have a fault that is the package's own."""
        known, size = self.known, self.world.at_once
        own = [one for one in known.faults_of(name) if one.owner == name]
        left = known.usable(name, self.base[name])[1:] if own and size > 1 and name in self.base else []

        def trial_of(version: str, still: int) -> Versions | None:
            self._tell(_trying(name, version, still))
            return self._beside_the_rest({name: [version]})

        while len(left) >= MANY:
            left, batch = left[:-size], left[-size:]
            still = self._left()
            trials = self.world.look_ahead([partial(trial_of, one, still) for one in batch[::-1]], own)
            for trial in filter(None, trials):
                if not (faults := known.judge(trial, own)):
                    return
                self._failed(name, trial[name], faults)
            if not any(trials) and not self._beside_the_rest({name: left}):
                return

    def _left(self) -> int:
        return sum(len(self.untried(one)) for one in self.short())

    def _move_some_together(self) -> bool:
        failures = {
            name: {
                one: faults
                for one in reversed(self.known.above(name, self.base[name]))
                if (faults := self.faults_at(name, one))
            }
            for name in self.short()
        }
        self.cut_short = []
        for joint in joint_moves(self.known, failures, self.at_newest):
            for move in joint.likeliest:
                trial = self._beside_the_rest(exactly(move))
                self._tell(" with ".join(f"{name} {version}" for name, version in move.items()))
                if trial and not self.known.judge_wholly(trial, self.known.faults_of(*move)):
                    self._accept(trial)
                    return True
            self.cut_short += [joint] if joint.left_out else []
        return False

    def _raise(self, name: str, trial: Versions | None) -> bool:
        """The packages that it held back go as far as they can with it, if the gate allows that."""
        if not trial or not (passing := self._passing(name, trial)):
            return False
        for versions in filter(None, [self._with_the_rest_freed(name, passing), passing]):
            if not (faults := self.known.judge(versions, None)):
                self._accept(versions)
                return True
        self._failed(name, trial[name], faults)
        return False

    def _passing(self, name: str, trial: Versions | None) -> Versions | None:
        """This set or one near it, if that has none of the package's faults."""
        if not trial or name not in trial:
            return None
        known = self.known
        self._tell(_trying(name, trial[name], self._left()))
        if not (faults := known.judge(trial, known.faults_of(name))):
            return trial
        self._failed(name, trial[name], faults)
        if any(one.owner == name for one in faults):
            return None
        nearby = filter(None, self._near(name, trial, faults[0]))
        return next((one for one in nearby if not known.judge(one, known.faults_of(name))), None)

    def _near(self, name: str, trial: Versions, fault: Fault) -> Iterator[Versions | None]:
        """Sets with the same release of this package, in which the fault may be gone."""
        known, pin = self.known, {name: trial[name]}
        if name not in self.world.asked:
            # It may work only with the newer packages that need it.
            yield self._with_the_rest_freed(name, trial)
        elif fault.owner:
            yield self._beside_the_rest(exactly(pin))
        else:
            moved = [one for one in trial if trial[one] != self.base.get(one) or one in known.holds]
            if holds := indirect_holds(known, trial, fault, moved):
                known.holds = holds | known.holds
                yield known.resolve(known.limits(trial) | exactly(pin | holds), trial)
            if (name, fault.error) not in self._without_companions or not known.above(name, trial[name]):
                if not (accompanied := with_companions(known, trial, fault)):
                    self._without_companions.add((name, fault.error))
                yield accompanied

    def _failed(self, name: str, version: str, faults: Sequence[Fault]) -> None:
        self.failures.setdefault(name, {})[version] = faults
        self.known.note(name, faults)
        self.known.holds.setdefault(name, self.base[name])

    def _beside_the_rest(self, choices: dict[str, Sequence[str]]) -> Versions | None:
        rest = {name: version for name, version in self.base.items() if name not in choices}
        # An indirect package gives way to one that was asked for, and to no other.
        firm = self.known.holds if choices.keys().isdisjoint(self.world.asked) else ()
        return self.known.resolve(self.known.limits(self.base, firm) | choices, rest)

    def _with_the_rest_freed(self, name: str, trial: Versions) -> Versions | None:
        held = {one: trial[one] for one in (*self.known.holds, name) if one in trial}
        return self.known.newest(held, trial)

    def _accept(self, versions: Versions) -> None:
        self.base = self.proved = versions
        self.known.holds = {name: versions[name] for name in self.known.holds if name in versions}
        self._settled.clear()


def _trying(name: str, version: str, left: int) -> str:
    return f"{name} {version} (releases left to try: at most {left})"


def _without(releases: Sequence[str], version: str) -> list[str]:
    """A local build stands for its release."""
    return [one for one in releases if release(one) != release(version)]
