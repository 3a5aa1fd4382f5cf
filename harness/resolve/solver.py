"""Solving a request to exact pins: uv's answer, with forgotten pins added and one flavour of each family."""

from collections.abc import Iterable, Mapping, Sequence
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
    """Call `compile_pins` in rounds, each time with what the last answer lacked, and return the final pins.

    Flavours are resolved side by side at one version, so that a bound on any of them holds for all.
    `specifiers` are those that `compile_pins` adds by itself.
    """
    facts = request.facts
    needs = list(request.needs)
    bounds: list[Need] = []
    own_specifiers = {need.name: need.specifier for need in needs if need.specifier}
    nightlies = Nightlies(facts, {**specifiers, **own_specifiers})
    nightlies.settle(compile_pins)
    for _ in range(MAX_ROUNDS):
        requirements = [_as_distribution(need, request) for need in needs]
        constraints = [*_for_all_flavours([*needs, *bounds], facts), *nightlies.constraints()]
        pins = compile_pins(map(str, requirements), constraints)
        if nightlies.adopt_required_builds(pins):
            continue
        pins = nightlies.without_doubles(pins)
        if levelling_bounds := _bounds_for_uneven_families(pins, facts):
            bounds += levelling_bounds
            continue
        if missing := _unmet_forgotten(request, pins, needs) or _missing_flavours(
            request, pins, requirements
        ):
            needs += missing
            continue
        pins = _without_other_flavours(request, pins)
        nightlies.refuse_fallbacks(pins)
        if objection := request.objection(pins):
            raise SetupError(
                f"uv's resolution is of no use: {objection}. Look for overrides in uv's settings."
            )
        return pins
    raise SetupError(f"the constraints did not settle in {MAX_ROUNDS} rounds of resolving")


def _unmet_forgotten(request: Request, pins: Pins, needs: Sequence[Need]) -> list[Need]:
    """Return all that the constraints add to the needs, if the pins may lack any of it."""
    present = request.condition_values(pins)
    forgotten = [need for need in request.forgotten(pins) if need not in needs]
    # Pins do not show whether an extra was installed.
    if any(need.extras or first_unmet([need], present) for need in forgotten):
        return forgotten
    return []


def _missing_flavours(request: Request, pins: Pins, requirements: Sequence[Need]) -> list[Need]:
    """Return the runner's flavours that the pins lack, or whose extras were not asked for.

    They have no version, since the GPU builds of two frameworks may agree on CUDA only at other versions.
    """
    present = request.condition_values(pins)
    required_extras: dict[str, set[str]] = {}
    for need in requirements:
        required_extras.setdefault(need.name, set()).update(need.extras)
    missing = set()
    for name, version in pins.items():
        flavour = request.facts.family(name, version).flavour(present, gpu=request.runner.gpus > 0)
        has_its_extras = required_extras.get(flavour.name, set()).issuperset(flavour.extras)
        if flavour.name not in pins or not has_its_extras:
            missing.add(flavour)
    return sorted(missing)


def _without_other_flavours(request: Request, pins: Pins) -> Pins:
    """Return only the distributions that the runner takes of each family."""
    present = request.condition_values(pins)
    return {
        name: version
        for name, version in pins.items()
        if name in request.facts.family(name, version).distributions(present, gpu=request.runner.gpus > 0)
    }


def _as_distribution(need: Need, request: Request) -> Need:
    """Return the need under its flavour's name if its version tells that already, which saves a round."""
    family = request.facts.family(need.name)
    has_gpus = request.runner.gpus > 0
    preferred = request.prefer.get(need.name)
    if preferred and not need.specifier:
        only_build = family.only_build_of(preferred)
        if only_build:
            # Under its own name it would have to move to a later release.
            return replace(need, name=only_build)
    if need.name != family.name or not need.pin or not family.is_settled_by(need.pin, gpu=has_gpus):
        return need
    flavour = family.flavour(request.condition_values({need.name: need.pin}), gpu=has_gpus)
    return Need(flavour.name, need.specifier, tuple(sorted({*need.extras, *flavour.extras})))


def _for_all_flavours(needs: Iterable[Need], facts: Facts) -> list[str]:
    """Return constraints that hold every distribution of a family to a need's specifier."""
    constraints = []
    for need in needs:
        family = facts.family(need.name)
        if need.specifier and family.members:
            constraints += [name + need.specifier for name in (family.name, *family.members)]
    return constraints


def _bounds_for_uneven_families(pins: Pins, facts: Facts) -> list[Need]:
    """Return, for each family that came out at several versions, a bound at the lowest."""
    versions_by_family: dict[str, set[Version]] = {}
    for name, version in pins.items():
        versions_by_family.setdefault(facts.family(name, version).name, set()).add(Version(version))
    return [
        Need(family, f"<={min(versions).public}")
        for family, versions in versions_by_family.items()
        if len(versions) > 1
    ]
