"""A request to exact pins: uv's answer, with forgotten pins added and one flavour of each family."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.version import Version

from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Need
from harness.resolve.nightlies import Compile, Nightlies
from harness.resolve.pins import Pins
from harness.resolve.request import Request, first_unmet

MAX_ROUNDS = 20


def solve(request: Request, compile_pins: Compile, specifiers: Mapping[str, str] = {}) -> Pins:
    """Flavours are resolved side by side at one version, so that a bound on any of them holds for all.

    `specifiers` are those that `compile_pins` adds by itself.
    """
    facts, needs, bounds = request.facts, list(request.needs), list[Need]()
    nightlies = Nightlies(
        facts, {**specifiers, **{one.name: one.specifier for one in needs if one.specifier}}
    )
    nightlies.settle(compile_pins)
    for _ in range(MAX_ROUNDS):
        spelled = [_spelled(need, request) for need in needs]
        constraints = [*_for_all_flavours([*needs, *bounds], facts), *nightlies.constraints()]
        pins = compile_pins(map(str, spelled), constraints)
        if nightlies.take_up(pins):
            continue
        pins = nightlies.without_doubles(pins)
        if uneven := _uneven(pins, facts):
            bounds += uneven
            continue
        present = request.present(pins)
        forgotten = [need for need in request.forgotten(pins) if need not in needs]
        if any(need.extras or first_unmet([need], present) for need in forgotten):
            needs += forgotten
            continue
        flavours = {
            name: facts.family(name, pins[name]).flavour(request.runner.gpus > 0, present) for name in pins
        }
        # Not pinned: the GPU builds of two frameworks may agree on CUDA only at other versions.
        extras = {(need.name, extra) for need in spelled for extra in need.extras}
        lacking = {
            one
            for one in flavours.values()
            if one.name not in pins or any((one.name, extra) not in extras for extra in one.extras)
        }
        if lacking:
            needs += sorted(lacking)
            continue
        pins = {
            name: version
            for name, version in pins.items()
            if name in facts.family(name, version).distributions(request.runner.gpus > 0, present)
        }
        nightlies.refuse_fallbacks(pins)
        if objection := request.objection(pins):
            raise SetupError(
                f"uv's resolution is of no use: {objection}. Look for overrides in uv's settings."
            )
        return pins
    raise SetupError(f"the constraints did not settle in {MAX_ROUNDS} rounds of resolving")


def _spelled(need: Need, request: Request) -> Need:
    """An exact version tells the flavour at once, which saves a round."""
    family = request.facts.family(need.name)
    preferred = request.prefer.get(need.name)
    if preferred and not need.specifier and (only_build := family.only_build_of(preferred)):
        # Under its own name it would have to move to a later release.
        return replace(need, name=only_build)
    if (
        need.name != family.name
        or not need.pin
        or not family.is_settled_by(need.pin, request.runner.gpus > 0)
    ):
        return need
    flavour = family.flavour(request.runner.gpus > 0, request.present({need.name: need.pin}))
    return Need(flavour.name, need.specifier, tuple(sorted({*need.extras, *flavour.extras})))


def _for_all_flavours(needs: Iterable[Need], facts: Facts) -> list[str]:
    families = [(facts.family(need.name), need.specifier) for need in needs if need.specifier]
    return [
        name + specifier
        for family, specifier in families
        if family.members
        for name in (family.name, *family.members)
    ]


def _uneven(pins: Pins, facts: Facts) -> list[Need]:
    """For each family that came out at several versions, a bound at the lowest."""
    versions: dict[str, set[Version]] = {}
    for name, version in pins.items():
        versions.setdefault(facts.family(name, version).name, set()).add(Version(version))
    return [Need(name, f"<={min(found).public}") for name, found in versions.items() if len(found) > 1]
