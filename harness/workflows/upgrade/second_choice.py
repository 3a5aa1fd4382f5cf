"""A newer set than the result, which the gate allows with workarounds that change no code."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.model import Need
from harness.formats.results import moves
from harness.formats.upgrade import SecondChoice
from harness.gate.way_through import cases_with_a_way, way_through
from harness.search.newest.search import NewestSetSearch
from harness.search.newest.world import Versions
from harness.workflows.gate.commands import gate_command
from harness.workflows.gate.settings import settings_of
from harness.workflows.upgrade.judging import SetJudge


def second_choice(
    search: NewestSetSearch, judge: SetJudge, program: Sequence[str], typed: Mapping[str, Any]
) -> SecondChoice | None:
    """Try the packages that a known bug holds at their newest, and return that set if workarounds mend it."""
    versions = _without_the_holds_of_known_bugs(search, judge)
    if not versions or versions == search.base:
        return None
    judge.gate.workbench.session.activity.tell(
        "The search is done, and its answers are stored. Next is a second choice, with workarounds."
    )
    judge.announce("the newest that workarounds may allow")
    blocked = judge.report(versions) or judge.whole_gate(versions)
    if not blocked or blocked.verdict != "blocked":
        return None

    holds = search.knowledge.holds
    names = [name for name in dict.fromkeys([*judge.asked, *holds]) if name in versions]
    exact = [
        str(Need(name, f"=={versions[name]}")) for name in names if versions[name] != judge.old.get(name)
    ]
    settings = judge.gate.workbench.session.settings
    requirements = settings_of({"upgrade": exact}, judge.gate.old.declared.here).upgrade
    settings = settings.model_copy(update={"upgrade": requirements})
    way = way_through(judge.gate, judge.pair_with(versions, "to"), blocked, settings, or_nearest=False)
    if not way or not way.passes:
        return None

    with_workarounds = {**versions, **{move.name: move.after for move in way.moves}}
    installed = {name: version for name, version in with_workarounds.items() if version}
    command = gate_command(way, program, settings, {**typed, "upgrade": exact})
    return SecondChoice(
        moves=moves(search.base, installed, [*holds, *judge.asked]),
        way=way.model_copy(update={"command": settings.secrets().masked(command or "")}),
    )


def _without_the_holds_of_known_bugs(search: NewestSetSearch, judge: SetJudge) -> Versions | None:
    """Return the newest set in which the package that most bugs with a workaround involve is held no more."""
    first = judge.report(judge.gated[0]) if judge.gated else None
    if not first or first.verdict != "blocked":
        return None
    bugs_involving: Counter[str] = Counter()
    for case in cases_with_a_way(judge.gate.workbench.session.cases, first):
        bugs_involving.update({clause.name for condition in case.affected for clause in condition})
    holds = search.knowledge.holds
    most = max((bugs_involving[name] for name in holds), default=0)
    if not most:
        return None
    choices = {name: list(judge.releases(name)) for name in judge.asked}
    # One that only a few of the bugs involve, as NumPy does, has other reasons to be held.
    choices |= {name: [version] for name, version in holds.items() if bugs_involving[name] < most}
    return judge.resolve(choices, judge.staying)
