"""Finds all the lines that have to change with an import that the upgrade breaks."""

from dataclasses import replace

from harness.analysis.guards import CATCH_ALL, IMPORT_ERRORS, catching_block
from harness.analysis.imports.statements import ImportUse
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.names.values import Call, Imported
from harness.comparison.code import SideCode
from harness.comparison.finding import Finding


def with_all_its_lines(finding: Finding, code: SideCode, branches: Branches) -> Finding:
    """Return a broken import with its lines in the other files, and then the uses of what it brings.

    A program runs an import only once, so a second file's is not seen to fail. Both matter only where the
    imported name itself is gone: what fails for another reason may depend on what was imported before it.
    """
    missing = finding.error.missing
    if not finding.locations or not missing or not _is_within(finding.name, missing):
        return finding
    library_uses = code.library_uses
    imports = [
        use.location
        for use in code.import_graph.uses
        if use.location and str(use.imported) == finding.name and _would_fail(use, code, branches)
    ]
    uses = [
        use.location
        for use in (*library_uses.mentions, *library_uses.uses)
        if _comes_from(use, finding.name, branches) and use.is_reached(branches)
    ]
    uses.sort(key=lambda location: (location.path, location.cell or 0, location.line or 0))
    by_line = {location.whole_line(): location for location in finding.locations}
    for location in (*imports, *uses):
        by_line.setdefault(location.whole_line(), location)
    return replace(finding, locations=list(by_line.values()))


def _would_fail(use: ImportUse, code: SideCode, branches: Branches) -> bool:
    kinds = IMPORT_ERRORS | CATCH_ALL
    site = code.library_uses.import_sites.get(use.site)
    if use.level or site is None or catching_block(use.inside, kinds):
        return False
    return bool(site.is_reached(branches)) and site.owner.against(kinds, branches) != "guarded"


def _comes_from(use: Use, imported: str, branches: Branches) -> bool:
    """Return whether a use needs the import, and has no other one to fall back on."""
    value = use.value.base if isinstance(use.value, Call) else use.value
    if not value.names or not isinstance(value.start, Imported) or not _is_within(value.names[0], imported):
        return False
    return use.protection_from(IMPORT_ERRORS | CATCH_ALL, branches) != "guarded"


def _is_within(name: str, outer: str) -> bool:
    return f"{name}.".startswith(f"{outer}.")
