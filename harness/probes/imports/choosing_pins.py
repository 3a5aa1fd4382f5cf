"""Which of the pinned packages to try, and by which of their modules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.comparison.code import SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.prepared_side import with_their_requirements
from harness.probes.imports.frameworks import frameworks_in_use
from harness.probes.imports.replaying import imports_of
from harness.project.fields import needs

# What a careless build ships beside its package. Nothing loads these, and importing some would run them.
_STRAYS = re.compile(
    r"tests?|test_.*|.*_tests?|testing|conftest|docs?|examples?|samples?|benchmarks?|scripts|setup|build"
)


@dataclass(frozen=True)
class Pin:
    """A package to try, with its own modules on the old side and on the new one.

    With a `doubt`, the team may never load it, and a failure is only unknown.
    """

    name: str
    before: Sequence[str]
    after: Sequence[str]
    doubt: str = ""

    def modules_to_try(self) -> list[str]:
        """Return the old release's main modules that are still there, and then the new release's."""
        still_there = [module for module in main_modules(self.name, self.before) if module in self.after]
        return list(dict.fromkeys([*still_there, *main_modules(self.name, self.after)]))


def pins_to_try(comparison: Comparison) -> list[Pin]:
    """Return the listed packages that the upgrade may break, and that none of the team's files imports."""
    session = comparison.session
    required = comparison.new.required
    before = comparison.old.versions
    after = comparison.new.versions
    old_side = comparison.prepared(comparison.old)
    old_modules = old_side.own_modules()
    new_modules = comparison.prepared(comparison.new).own_modules()
    requirements = old_side.requirements()
    # A package that an edit no longer imports was a library of the team's, and is no driver or plugin.
    imported = _imported_names(comparison, comparison.code) | _imported_names(comparison, comparison.old_code)

    moved = {name for name in before if after.get(name) != before[name]}
    asked_for = required.roots | {need.name for need in needs(session.settings.upgrade, session.facts)}
    needed_by_others = set().union(*requirements.values())
    python_moves = comparison.new.python != comparison.old.python
    pins = []
    for name in sorted((asked_for | required.pins.keys()) & before.keys() & after.keys()):
        pin = Pin(name, old_modules.get(name, ()), new_modules.get(name, ()))
        loaded_by = main_modules(name, pin.before)
        if not loaded_by or not imported.isdisjoint(loaded_by):
            continue
        if name in moved and name in asked_for:
            pins.append(pin)
        elif name in moved:
            pins.append(
                replace(pin, doubt=f"{name} is only in your lock, so --accept this if nothing loads it")
            )
        elif name not in needed_by_others and (python_moves or _needs_any(name, moved, requirements)):
            pins.append(replace(pin, doubt=f"no file imports {name}, so --accept this if nothing loads it"))
    return pins


def main_modules(package: str, modules: Sequence[str]) -> list[str]:
    """Return the modules by which a package is loaded: those that have its name, or else all real ones."""
    name = _letters(package)
    public = [module for module in modules if not module.rpartition(".")[2].startswith("_")]
    if namesakes := [module for module in public if _letters(module) == name]:
        return namesakes
    real = [module for module in public if not any(map(_STRAYS.fullmatch, module.split(".")))]
    return [module for module in real if _letters(module) in name] or real


def _imported_names(comparison: Comparison, code: SideCode) -> set[str]:
    """Return the dotted names that this code imports, and those of the packages above them."""
    return comparison.workbench.once((_imported_names, code), lambda: _find_imported_names(comparison, code))


def _find_imported_names(comparison: Comparison, code: SideCode) -> set[str]:
    programs = code.import_graph.programs
    names = set(frameworks_in_use(comparison, code))
    for imported in {use.imported for program in programs for use in imports_of(program)}:
        parts = str(imported).split(".")
        names.update(".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return names


def _needs_any(package: str, others: set[str], requirements: Mapping[str, set[str]]) -> bool:
    return not others.isdisjoint(with_their_requirements({package}, requirements))


def _letters(name: str) -> str:
    return re.sub(r"[-_.]", "", name).lower()
