"""The installer's settings that the gate does not apply, where they could change what a side holds."""

from collections.abc import Collection, Iterator

from packaging.specifiers import SpecifierSet

from harness.core.errors import shown
from harness.core.text import shortened
from harness.depfiles.reading import format_of
from harness.depfiles.setting import Reach, Setting
from harness.formats.gate import SETTING, UNRUN, FindingRecord
from harness.sides.pair import Pair
from harness.sides.side import Side, is_a_lock


def unapplied_settings(pair: Pair, named: Collection[str]) -> list[FindingRecord]:
    """Return a finding for each setting that could change a side. `named` are the packages made exact."""
    findings: dict[str, FindingRecord] = {}
    for setting, reason in (*_broken_constraints(pair.new), *_settings_that_matter(pair, named)):
        place = [shown(setting.file)] if setting.file else []
        finding = FindingRecord(
            kind=SETTING, name=setting.name, before=UNRUN, after=UNRUN, reason=reason, used_at=place
        )
        findings.setdefault(setting.name, finding)
    return list(findings.values())


def _settings_that_matter(pair: Pair, named: Collection[str]) -> Iterator[tuple[Setting, str]]:
    """Yield each setting that could change a package of either side, with the reason to report it."""
    for side, exact in ((pair.new, named), (pair.old, ())):
        for unapplied in side.declared.listing.unapplied:
            if reached := _packages_in_reach(unapplied.reach, side, pair.old, exact):
                names = ", ".join(sorted(reached))
                if unapplied.reach is Reach.ALL:
                    names = "what is installed"
                reason = (
                    f"the gate does not apply {unapplied.setting}, which may change {shortened(names, 160)}. "
                    f"Gate a file with the exact pins that it gives, or --accept={unapplied.setting.name}"
                )
                yield unapplied.setting, reason


def _broken_constraints(new: Side) -> Iterator[tuple[Setting, str]]:
    """Yield each setting whose constraint the new side breaks, with the reason to report it."""
    for limit in new.declared.listing.imposed_limits:
        entry = limit.entry
        version = new.resolution.pins.get(entry.name)
        if not (limit.setting and version and new.python in entry.pythons):
            continue
        if not SpecifierSet(entry.specifier).contains(version, prereleases=True):
            reason = (
                f"{limit.setting} asks for {entry.name}{entry.specifier}, and the new side has {version}. "
                "Your installer would refuse that"
            )
            yield limit.setting, reason


def _packages_in_reach(reach: Reach, side: Side, old: Side, named: Collection[str]) -> set[str]:
    """Return the side's packages that a setting of this reach can change."""
    family = side.required.facts.family
    resolution = side.resolution
    built = {family(name).name for name in resolution.pins.keys() - resolution.wheels}
    built -= {family(name).name for name, url in resolution.urls.items() if ".whl" in url}
    listed = {family(entry.name).name for entry in side.required.entries if entry.role != "constraint"}
    left_open = _left_open(side, old, named)
    return {
        Reach.ALL: set(side.versions),
        Reach.OPEN: left_open,
        Reach.BUILT: built,
        Reach.OPEN_AND_BUILT: left_open & built,
        Reach.UNLISTED: side.versions.keys() - listed - set(named),
    }[reach]


def _left_open(side: Side, old: Side, named: Collection[str]) -> set[str]:
    """Return the packages whose versions the team's installer would choose."""
    # uv is told each version that it is to lock.
    if is_a_lock(side) and format_of(side.declared.listing).for_uv:
        return set()
    exact = {*side.required.pins, *side.resolution.urls}
    if side is not old and side.declared is old.declared:
        if is_a_lock(side):
            exact = {name for name in exact if side.versions.get(name) == old.versions.get(name)}
        exact.update(named)
    return side.versions.keys() - exact
