"""Which tests a gate runs: those that --tests names, or else those that either side's source has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from harness.comparison.comparison import Comparison
from harness.comparison.own_tests import own_tests
from harness.comparison.settings import Option, Texts, Tolerances, require_paths
from harness.core.errors import UsageError
from harness.probes.tests.ids import file_of
from harness.probes.tests.paths import is_in_the_tree, touched_by, with_their_other_names, without_nested
from harness.probes.tests.running import SuiteCommand
from harness.probes.tests.variables import WithheldVariables
from harness.system.source_files import repository_of

# The key of the old side's results that holds the folder from which its tests ran.
START = "the folder that tests start in"


class SuiteSettings(Tolerances):
    tests: Annotated[Texts, Option("PATH", "Your pytest suite. Arguments after -- go to pytest.")] = []
    pytest_args: Texts = []

    def validate_together(self, here: Path) -> None:
        super().validate_together(here)
        if self.pytest_args and not self.tests:
            raise UsageError(
                "arguments after -- are for pytest, and need --tests. Give each package its own --upgrade."
            )
        # Otherwise the old side's source may have a path that the folder has lost.
        if not self.from_source and not (repository_of(here) / ".git").exists():
            require_paths("tests", map(file_of, self.tests), here)


def suite_command_of(comparison: Comparison) -> SuiteCommand | None:
    """Return what pytest is given, or None if no tests are to run. Raises UsageError."""
    return comparison.workbench.once(SuiteCommand, lambda: _make_command(comparison))


def _make_command(comparison: Comparison) -> SuiteCommand | None:
    settings = comparison.session.settings.of(SuiteSettings)
    paths: Sequence[str] = settings.tests
    here = comparison.new.source.folder
    trees = (comparison.old.source, comparison.new.source)
    files = [file_of(path) for path in paths]
    require_paths(
        "tests",
        [file for file in files if not file or not any(is_in_the_tree(file, tree) for tree in trees)],
        here,
    )
    # Nobody asked for it, so it must not be able to reach a server.
    if not settings.asked_to_run() and not settings.no_run and comparison.session.backend.isolates():
        paths = _own_tests_of_both_sides(comparison)
    if not paths:
        return None
    paths = with_their_other_names(paths, comparison.edit)
    variables = WithheldVariables(comparison.code.source)
    return SuiteCommand(
        paths, settings.pytest_args, variables, edited_paths=touched_by(paths, comparison.edit)
    )


def _own_tests_of_both_sides(comparison: Comparison) -> list[str]:
    layout = comparison.workbench.layout(comparison.new)
    paths = own_tests(comparison.code.source, layout)
    # A change of `testpaths` in the dependency file itself is no edit of the code.
    old_code = comparison.old_code if comparison.edit else comparison.code
    old_paths = own_tests(old_code.source, comparison.workbench.layout(comparison.old))
    if old_paths == paths:
        return paths
    return without_nested([*paths, *old_paths], layout.here)
