"""From what was typed to the subject of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.source.reading import Source, read_source
from harness.comparison.layout import Layout, layout_of
from harness.comparison.other_services import without_other_services
from harness.comparison.settings import Settings
from harness.core.errors import UsageError, suggestion
from harness.core.model import Case, Need, Signature
from harness.depfiles.origin import absolute
from harness.probes.checks import Checks, CheckSettings
from harness.probes.imports.probe import NamedImport
from harness.probes.known_bugs.probe import CaseSettings
from harness.probes.models.probe import Models, ModelSettings
from harness.probes.models.versions import has_model
from harness.probes.scripts.probe import Scripts, ScriptSettings
from harness.probes.tests.ids import file_of, rebased
from harness.probes.tests.probe import Suite
from harness.probes.tests.running import SuiteCommand
from harness.probes.tests.variables import WithheldVariables
from harness.project.case import read_script
from harness.project.loading import Project
from harness.sides.source_tree import SourceTree
from harness.workflows.bisect.subjects import CaseSubject, OwnSubject, Subject


@dataclass(frozen=True)
class NamedSubject:
    """The options that name what to run.

    At most one of the first three is given, and none beside the settings' `script`, `model` or `check`.
    """

    case: str | None
    test: str | None
    module: str | None
    variant: str
    signature: str | None
    broken: bool
    pytest_arguments: Sequence[str]


def subject_of(named: NamedSubject, settings: Settings, project: Project, tree: SourceTree) -> Subject:
    """Return the one thing that was named, as the `tree` has it. Raises UsageError."""
    models = settings.of(ModelSettings).inputs_by_model()
    checks = settings.of(CheckSettings).check
    scripts = settings.of(ScriptSettings).script
    names = [named.case, named.test, named.module, *scripts, *settings.of(ModelSettings).model, *checks]
    if len(list(filter(None, names))) != 1:
        raise UsageError(
            "name one thing to run: a case, a script, or one --test, --import, --script, --model or --check."
        )
    if named.case and settings.from_source:
        raise UsageError("--from-source goes with --test, --import, --script, --model or --check.")
    if named.case:
        return _script(named.case, named, settings, project)
    layout = layout_of(settings, [], tree)
    source = read_source(layout.source, {project.matrix.parent / "repros"}, layout.tree)
    source, _ = without_other_services(source, layout, layout.own)
    masked = settings.secrets().masked
    if named.test:
        return _test(named.test, named, source, layout)
    if named.module:
        if not all(part.isidentifier() for part in named.module.split(".")):
            raise UsageError(f"--import {named.module!r} is no module or name in one, such as keras.utils.")
        return OwnSubject(NamedImport(name=named.module), named.module, source, named.signature)
    if scripts:
        return OwnSubject(Scripts(scripts), masked(scripts[0]), source, named.signature, compares_values=True)
    if models:
        if lacking := [model for model in models if not has_model(tree, absolute(model, project.here))]:
            raise UsageError(f"--model {lacking[0]}: there is no such file or folder.")
        return OwnSubject(Models(models), next(iter(models)), source, named.signature, compares_values=True)
    return OwnSubject(Checks(checks, layout.here), masked(checks[0]), source, named.signature)


def script_path(typed: str, project: Project) -> Path:
    """Return the file of a case that is given by its name, or of a script that is given by its path."""
    if typed.endswith(".py") and (project.here / typed).is_file():
        return project.here / typed
    if typed not in project.scripts:
        raise UsageError(f"no case or script {typed!r}. {suggestion(typed, project.scripts)}")
    return project.scripts[typed]


def _script(typed: str, named: NamedSubject, settings: Settings, project: Project) -> CaseSubject:
    case = _case(typed, named.signature, project)
    variants = {variant.name: variant for variant in case.variants}
    if named.variant not in variants:
        raise UsageError(
            f"{case.name} has no variant {named.variant!r}. {suggestion(named.variant, variants)}"
        )
    return CaseSubject(case, variants[named.variant], settings.of(CaseSettings).repeat, named.broken)


def _test(typed: str, named: NamedSubject, source: Source, layout: Layout) -> OwnSubject:
    file = file_of(typed)
    if not layout.tree.is_file(absolute(file, layout.here)):
        raise UsageError(
            f"--test {typed}: there is no file {file}. Give an id such as tests/test_a.py::test_b."
        )
    test_id = rebased(typed, layout.here, layout.here)
    command = SuiteCommand([file], named.pytest_arguments, WithheldVariables(source), only=test_id)
    return OwnSubject(Suite(command, layout.here), test_id, source, named.signature, tools=[Need("pytest")])


def _case(typed: str, signature: str | None, project: Project) -> Case:
    cases = {case.name: case for case in project.cases}
    case = cases.get(typed) or read_script(script_path(typed, project), project.facts, signature)
    if case.simulated:
        raise UsageError(f"{case.name} is simulated, so no release brings it in: {case.simulated}")
    return replace(case, signature=Signature((signature,))) if signature else case
