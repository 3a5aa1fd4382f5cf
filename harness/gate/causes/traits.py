"""What a finding has in common with the others of its cause: its error, its missing name or its line."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from harness.analysis.names.value_operations import with_alias_replaced
from harness.comparison.finding import Finding, LibraryName
from harness.core.location import Location

# Messages are cut at different lengths, so only this much of an error is compared.
COMPARED_LENGTH = 100
_ADDRESS_OR_PATH = re.compile(r"0x[\da-f]+|(?<![\w.])/[^\s'\"]+")
# Keras quotes the arguments that it refuses, as in {'lr': 0.1}.
_VALUE_OF_A_KEYWORD = re.compile(r"(?<=\w'): [^{}]*?(?=, '\w+': |\})")


def error_traits(finding: Finding, aliases: Mapping[str, str]) -> Iterator[Hashable]:
    """Yield the traits of a finding's error. Two findings that share a trait have the same cause."""
    error = finding.error
    if name := _name_that_is_gone(finding):
        yield "missing", with_alias_replaced(name, aliases)
    if error.missing:
        yield "missing", with_alias_replaced(error.missing, aliases)
    elif error.says_why:
        # Such a finding may have another message for each of its lines.
        messages = error.printed_without_paths.split("\n") if finding.kind.fails_at_each_location else []
        for text in (error.text, *messages):
            steady = _VALUE_OF_A_KEYWORD.sub("", _ADDRESS_OR_PATH.sub("", text))
            yield "error", steady.removesuffix("...")[:COMPARED_LENGTH]


def _name_that_is_gone(finding: Finding) -> str | None:
    """Return the name that the team's line asks for, if its error is that the library lacks just that."""
    if not finding.library_name:
        return None
    name = finding.library_name.name
    if finding.error.missing:
        is_gone = finding.error.missing.rpartition(".")[2] == name.rpartition(".")[2]
    else:
        is_gone = finding.error.sort == "AttributeError" and not finding.library_name.is_imported
    return name if is_gone else None


def line_traits(findings: Sequence[Finding]) -> list[list[Hashable]]:
    """Return for each finding the traits that it has by the lines at which it fails."""
    traits = list(map(_failing_lines, findings))
    # A line may use several names that each fail for a reason of their own. Only the errors tell those apart.
    names_by_trait: dict[Hashable, set[LibraryName | None]] = {}
    for finding, own_traits in zip(findings, traits, strict=True):
        for trait in own_traits if finding.library_name else ():
            names_by_trait.setdefault(trait, set()).add(finding.library_name)
    wrong_results = _lines_of(filter(_is_a_bug_of_wrong_results, findings))
    wrong_results &= _lines_of(finding for finding in findings if finding.after == "differs")
    for position, finding in enumerate(findings):
        if finding.library_name:
            traits[position] = [trait for trait in traits[position] if len(names_by_trait[trait]) == 1]
        if finding.after == "differs" or _is_a_bug_of_wrong_results(finding):
            traits[position] += [("wrong result", line) for line in _lines_of([finding]) & wrong_results]
    return traits


def _is_a_bug_of_wrong_results(finding: Finding) -> bool:
    """Return whether it is a known bug that raises nothing by itself, and that its lines surely meet."""
    return finding.after == "reproduced" and finding.error.sort == "AssertionError" and not finding.possible


def _lines_of(findings: Iterable[Finding]) -> set[Location]:
    return {
        location.whole_line() for finding in findings for location in (*finding.locations, *finding.warned_at)
    }


def _failing_lines(finding: Finding) -> list[Hashable]:
    # One line may import several names, each of which is missing for a reason of its own.
    if finding.error.missing or finding.kind.is_known_bug:
        return []
    failing = finding.locations if finding.kind.fails_at_each_location else finding.locations[:1]
    return [("line", finding.error.sort, location.whole_line()) for location in failing]
