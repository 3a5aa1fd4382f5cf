"""What an import of the new code is compared with, where the old side has other code. It runs nothing."""

import ast
import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.analysis.imports.statements import ImportUse
from harness.analysis.names.conditions import ALWAYS
from harness.analysis.source.parsing import code_of
from harness.analysis.source.reading import Unit
from harness.comparison.comparison import Comparison
from harness.comparison.error import printed_error
from harness.comparison.observation import NOT_REACHED, Observation, Observations
from harness.comparison.own_tests import TEST_FILE

# The gate adds these only where the team's tests run.
_OF_THE_TESTS = re.compile(r"_?pytest(_\w+)?")
# Whatever runs a notebook brings these.
_OF_A_NOTEBOOK = ("IPython", "ipywidgets", "google")
_INSTALLS_BY_ITSELF = re.compile(r"(?m)^\s*[!%]\s*(\S+ )*?(pip3?|conda|mamba) install\b")


@dataclass(frozen=True)
class EditedImports:
    """The new code's imports, beside what the `old` code's gave on the old side."""

    comparison: Comparison
    old: Observations

    def is_new_failure(self, name: str, starts: frozenset[Path]) -> bool:
        """Return whether the old code did not have this import's failure in these programs."""
        failed_in = self._counterpart(name).fails_in
        edited_files = self.comparison.edited_files
        old_starts = {edited_files.before(start) for start in starts}
        old_starts.intersection_update(edited_files.old_code.import_graph.starts)
        if old_starts:
            return not old_starts <= failed_in
        # A new program may import what the team's other programs have always gone without.
        return not failed_in

    def pair(self, name: str, new: Observations) -> tuple[Observation, Observation]:
        """Return the two observations by which an import is judged."""
        after = new.get(name)
        if after is None:
            return NOT_REACHED, NOT_REACHED
        if after.state in ("passed", "error"):
            return self.old.get(name, NOT_REACHED), after
        before = self._counterpart(name)
        if before.state in ("failed", "gone") and self._stops_a_program_that_ran(name, after):
            before = NOT_REACHED
        if after.state != "gone" or before is not NOT_REACHED:
            return before, after
        top = name.partition(".")[0]
        if self._may_be_there_for_the_team(top, after) or all(map(self._is_optional, self._uses_at(after))):
            return after, after
        reason = f"ModuleNotFoundError: No module named {top!r}"
        return before, replace(after, state="failed", reason=reason, error=printed_error(reason))

    def _counterpart(self, name: str) -> Observation:
        """Return the old code's import of this name, or else one whose failure it would have shared."""
        if name in self.old:
            return self.old[name]
        top = name.partition(".")[0]
        sharing = []
        for other, observation in self.old.items():
            is_missing_too = observation.state == "gone" and other.partition(".")[0] == top
            if is_missing_too or (observation.state == "failed" and name.startswith(f"{other}.")):
                sharing.append(observation)
        if not sharing:
            return NOT_REACHED
        return replace(sharing[0], fails_in=frozenset().union(*(failure.fails_in for failure in sharing)))

    def _stops_a_program_that_ran(self, name: str, after: Observation) -> bool:
        """Return whether an import that failed only in other programs is now outside the functions of one."""
        if all(use.deferred for use in self._uses_at(after)):
            return False
        return any(self.is_new_failure(name, frozenset([start])) for start in after.fails_in)

    def _may_be_there_for_the_team(self, top: str, after: Observation) -> bool:
        """Return whether a module that the side lacks may be found where the team itself runs its code."""
        comparison = self.comparison
        left_out = [*comparison.session.settings.without, *comparison.new.declared.listing.left_out]
        if _OF_THE_TESTS.fullmatch(top) or any(
            fnmatchcase(canonicalize_name(top), name) for name in left_out
        ):
            return True
        files = comparison.code.import_graph.files
        # The code may put any of the team's folders on Python's path.
        if any(top in Path(units[0].typed_path).with_suffix("").parts for units in files.values()):
            return True
        importers = [file for file in map(comparison.code.file_of, after.locations) if file]
        return bool(importers) and all(self._brings_its_own(file, top) for file in importers)

    def _is_optional(self, use: ImportUse) -> bool:
        """Return whether the code may be written to go without a package, as for another backend."""
        code = self.comparison.code
        file = code.file_of(use.location) if use.location else None
        if use.location is None or file is None:
            return False
        (unit,) = [unit for unit in code.import_graph.files[file] if unit.cell == use.location.cell]
        if TEST_FILE.fullmatch(file.name) and (use.deferred or "importorskip" in unit.text):
            return True
        if unit.cell is not None and use.imported.package in _OF_A_NOTEBOOK:
            return True
        site = code.library_uses.import_sites.get(use.site)
        # A check of versions has been answered, and the side does get to this import.
        is_behind_a_check = site is not None and site.guard.condition is not ALWAYS
        return not is_behind_a_check and _is_in_a_branch(use, unit)

    def _brings_its_own(self, importer: Path, top: str) -> bool:
        """Return whether a notebook installs packages, or the module is an ignored or a compiled file."""
        units = self.comparison.code.import_graph.files[importer]
        if any(_INSTALLS_BY_ITSELF.search(unit.text) for unit in units):
            return True
        tree = self.comparison.new.source
        for folder in (importer.parent, tree.folder):
            for pattern in (f"{top}.py", f"{top}.so", f"{top}.*.so", f"{top}/__init__.py"):
                if any(tree.is_file(folder / name) for name in glob.glob(pattern, root_dir=folder)):
                    return True
        return False

    def _uses_at(self, observation: Observation) -> Sequence[ImportUse]:
        return [
            use for use in self.comparison.code.import_graph.uses if use.location in observation.locations
        ]


def _is_in_a_branch(use: ImportUse, unit: Unit) -> bool:
    for node in ast.walk(unit.parsed.tree):
        is_a_choice = isinstance(node, ast.Match) or (
            isinstance(node, ast.If) and "__name__" not in code_of(node.test)
        )
        if is_a_choice and any(id(inner) == use.site for inner in ast.walk(node)):
            return True
    return False
