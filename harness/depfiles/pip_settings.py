"""pip's options that bear on what a side holds. Those on indexes and on access to them are in resolve/."""

import datetime
from pathlib import Path

from harness.depfiles.listing import Listing
from harness.depfiles.named_files import add_constraints, requirements_in
from harness.depfiles.origin import Origin
from harness.depfiles.setting import Reach, Setting, UnappliedSetting
from harness.resolve.cutoffs import cutoff_moment
from harness.resolve.pip_options import is_on, pip_options

_UNAPPLIED_SWITCHES = {
    "ignore-requires-python": Reach.OPEN,
    "no-deps": Reach.UNLISTED,
    "prefer-binary": Reach.OPEN_AND_BUILT,
}
_UNAPPLIED_VALUES = {
    "abi": Reach.ALL,
    "all-releases": Reach.OPEN,
    "build-option": Reach.BUILT,
    "config-settings": Reach.BUILT,
    "editable": Reach.ALL,
    "global-option": Reach.BUILT,
    "group": Reach.ALL,
    "implementation": Reach.ALL,
    "install-option": Reach.BUILT,
    "only-final": Reach.OPEN,
    "platform": Reach.ALL,
    "python-version": Reach.ALL,
    "requirement": Reach.ALL,
    "requirements-from-script": Reach.ALL,
}


def add_pip_settings(listing: Listing, origin: Origin, here: Path, *, is_complete: bool) -> None:
    """Apply what pip would, or note it as unapplied. A complete lock leaves pip no version to choose."""
    options = {
        key: Setting(option.name, option.value, option.file)
        for key, option in pip_options(listing.environment, here).items()
    }
    for key in ("no-binary", "only-binary"):
        if key in options:
            # The file's own lines come later, and so count more.
            table = listing.uv_settings.setdefault("pip", {})
            table[key] = [*options[key].words(), *table.get(key, [])]
    if build_constraints := options.get("build-constraint"):
        key = "build-constraint-dependencies"
        listing.uv_settings[key] = [
            *listing.uv_settings.get(key, []),
            *requirements_in(build_constraints, listing, origin, here),
        ]
    unapplied = _unapplied_among(options)
    if is_complete:
        listing.unapplied += [option for option in unapplied if option.reach is Reach.BUILT]
        return
    listing.unapplied += unapplied
    if constraints := options.get("constraint"):
        add_constraints(listing, constraints, origin, here)
    if "pre" in options and is_on(options["pre"].value):
        listing.uv_settings["prerelease"] = "allow"
    if cutoff := options.get("uploaded-prior-to"):
        pip_limit = cutoff_moment(_with_time_zone(cutoff.value))
        uv_limit = cutoff_moment(listing.uv_settings.get("exclude-newer"))
        listing.uv_settings["exclude-newer"] = min(filter(None, [pip_limit, uv_limit]), default=False)


def _with_time_zone(typed: str) -> str:
    """Return a time with its zone. For pip a bare day means its start, and both are in local time."""
    try:
        return datetime.datetime.fromisoformat(typed.strip()).astimezone().isoformat()
    except ValueError:
        return typed


def _unapplied_among(options: dict[str, Setting]) -> list[UnappliedSetting]:
    unapplied = []
    for key, setting in options.items():
        if key in _UNAPPLIED_VALUES:
            unapplied.append(UnappliedSetting(setting, _UNAPPLIED_VALUES[key]))
        elif key in _UNAPPLIED_SWITCHES and is_on(setting.value):
            unapplied.append(UnappliedSetting(setting, _UNAPPLIED_SWITCHES[key]))
        elif key == "use-deprecated" and "legacy-resolver" in setting.words():
            unapplied.append(UnappliedSetting(setting, Reach.OPEN))
        elif key == "no-build-isolation" and not is_on(setting.value):
            # pip reads this value as that of `build_isolation`, so a false one turns isolation off.
            unapplied.append(UnappliedSetting(setting, Reach.BUILT))
    return unapplied
