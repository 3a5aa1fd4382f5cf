"""Remembers one program in which each import broke, so that a rerun or a search need not try them all."""

from collections.abc import Collection, Mapping
from pathlib import Path

from harness.comparison.comparison import Comparison
from harness.probes.imports.reaching import Programs
from harness.probes.imports.replaying import imports_of


def known_witnesses(comparison: Comparison) -> dict[str, frozenset[Path]]:
    """Return, for each import that a whole comparison has seen to break, the starts of one such program."""
    witnesses: dict[str, frozenset[Path]] = comparison.workbench.once(
        (known_witnesses, comparison.code), dict
    )
    return witnesses


def only_the_witnesses(
    programs: Programs, names: Collection[str], witnesses: Mapping[str, frozenset[Path]]
) -> Programs | None:
    """Return the programs in which these imports broke, or None if one of those is not among `programs`."""
    kept = set()
    for name in witnesses.keys() & names:
        same_files = [starts for starts in programs if starts & witnesses[name]]
        with_the_import = [starts for starts in same_files if name in _names_in(programs, starts)]
        if not with_the_import:
            return None
        kept.update(with_the_import)
    others = set(names) - witnesses.keys()
    if others:
        kept.update(starts for starts in programs if others & _names_in(programs, starts))
    return {starts: program for starts, program in programs.items() if starts in kept}


def _names_in(programs: Programs, starts: frozenset[Path]) -> set[str]:
    return {str(use.imported) for use in imports_of(programs[starts])}
