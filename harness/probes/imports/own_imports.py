"""The probe of the imports between the team's own modules, which only an edit can break."""

import re
import sys
from dataclasses import replace

from harness.analysis.guards import catching_block
from harness.analysis.imports.dangling import DanglingImport, DanglingImports
from harness.comparison.comparison import Comparison
from harness.comparison.error import printed_error
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.probes.interface import Probe
from harness.probes.shared_kinds import IMPORT

# A build writes such modules, so they need not be in the source.
_MAY_BE_GENERATED = re.compile(r"_\w+|version|\w+_pb2(_grpc)?")
_CAUGHT_AS = frozenset({"ImportError", "ModuleNotFoundError", "Exception", "BaseException"})


class OwnImports(Probe):
    """Reports the imports of a module or a name that the edit has deleted, renamed or misspelt."""

    kind = IMPORT

    def compare(self, comparison: Comparison) -> Evaluation:
        if not comparison.edit:
            return Evaluation()
        old_imports = DanglingImports(comparison.old_code.import_graph, comparison.old.source)
        failed_before = {_last_name(dangling) for dangling in old_imports if not _is_caught(dangling)}
        findings: dict[str, Finding] = {}
        for dangling in DanglingImports(comparison.code.import_graph, comparison.new.source):
            if _last_name(dangling) in failed_before or not _surely_fails(dangling, comparison):
                continue
            finding = _finding(dangling)
            if earlier := findings.get(finding.name):
                finding = replace(earlier, locations=[*earlier.locations, *finding.locations])
            findings[finding.name] = finding
        return Evaluation([finding for name, finding in findings.items() if comparison.wants(name)])


def _last_name(dangling: DanglingImport) -> str:
    """Return what is missing, in a word that stays the same when the edit moves the files."""
    return dangling.name or dangling.stem.name


def _is_caught(dangling: DanglingImport) -> bool:
    return bool(dangling.use.after or catching_block(dangling.use.inside, _CAUGHT_AS))


def _surely_fails(dangling: DanglingImport, comparison: Comparison) -> bool:
    site = comparison.code.library_uses.import_sites.get(dangling.use.site)
    if _is_caught(dangling) or site is None or not site.is_reached(comparison.new_branches()):
        return False
    if not dangling.use.level:
        # An installed package, or a module of Python's own, may be what the import finds.
        providers = comparison.prepared(comparison.new).providers()
        if dangling.use.imported.package in {*providers, *sys.stdlib_module_names}:
            return False
    missing = dangling.stem / dangling.name if dangling.name else dangling.stem
    if comparison.old_code.import_graph.own_modules.has_module(missing):
        return True
    is_asked_of_a_package = dangling.name is None or comparison.new.source.is_folder(dangling.stem)
    return not (is_asked_of_a_package and _MAY_BE_GENERATED.fullmatch(missing.name))


def _finding(dangling: DanglingImport) -> Finding:
    if dangling.name:
        name = f"{dangling.module}.{dangling.name}"
        reason = f"ImportError: cannot import name {dangling.name!r} from {dangling.module!r}"
    else:
        name = dangling.module
        reason = f"ModuleNotFoundError: No module named {dangling.module!r}"
    return Finding(
        kind=IMPORT,
        name=name,
        category="introduced",
        before="passed",
        after="failed",
        reason=reason,
        error=printed_error(reason),
        locations=list(filter(None, [dangling.use.location])),
    )
