"""Settles by real calls what the two sides' signatures and classes leave in doubt.

A doubt needs a difference between the sides' answers, so an upgrade that changes nothing for a line
makes no trial of it.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from harness.analysis.names.definitions import Use
from harness.analysis.names.reading import steps_of_use
from harness.analysis.names.remaking import Remaker
from harness.analysis.names.values import Attribute, Call, LibraryValue
from harness.analysis.questions import Question
from harness.comparison.api_questions import Answer
from harness.guest.api.keywords import KeywordDistance
from harness.guest.api.notices import REMOVED
from harness.probes.api.parameters import distance_of, doubted_keywords, moved_arguments, with_another_name
from harness.probes.api.transcripts import Answers

MOST_TRIALS = 300
MOST_EARLIER_CALLS = 30
AnswersTo = Callable[[LibraryValue], Answers]
# It returns one side's answers, or None if the side gave none.
AskSide = Callable[[Sequence[Question]], Sequence[Answer] | None]


def settled(uses: Iterable[Use], answers_to: AnswersTo, ask_old: AskSide, ask_new: AskSide) -> AnswersTo:
    """Try those steps of the uses that are in doubt, and return `answers_to` with what that has shown."""
    trials = _trials_of(uses, answers_to)
    on_the_new = _answers_by_question(list(trials.values()), ask_new)
    open_on_the_old = [
        trial
        for step, trial in trials.items()
        if trial in on_the_new and _needs_the_old_side(on_the_new[trial], answers_to(step))
    ]
    on_the_old = _answers_by_question(open_on_the_old, ask_old)
    amended = {}
    for step, trial in trials.items():
        tried = (on_the_old.get(trial, Answer()), on_the_new.get(trial, Answer()))
        amended[step] = _amended(step, answers_to(step), tried)
    return lambda value: amended.get(value) or answers_to(value)


def _answers_by_question(questions: Sequence[Question], ask: AskSide) -> dict[Question, Answer]:
    distinct = list(dict.fromkeys(questions))[:MOST_TRIALS]
    if not distinct:
        return {}
    return dict(zip(distinct, ask(distinct) or (), strict=False))


def _surely_fails(answer: Answer) -> bool:
    return answer.state == "failed" and not answer.is_inferred


def _needs_the_old_side(new_trial: Answer, read: Answers) -> bool:
    return new_trial.state == "failed" or bool(new_trial.result and moved_arguments(*read))


def _trials_of(uses: Iterable[Use], answers_to: AnswersTo) -> dict[LibraryValue, Question]:
    trials: dict[LibraryValue, Question] = {}
    calls_so_far: dict[object, list[Call]] = {}
    for use in uses:
        earlier = calls_so_far.setdefault((use.owner, use.value.package), [])
        for step in steps_of_use(use):
            if step not in trials and _is_in_doubt(step, *answers_to(step)):
                trial = _question(step, answers_to, earlier[-MOST_EARLIER_CALLS:])
                if trial:
                    trials[step] = trial
        if isinstance(use.value, Call) and use.value.base.names:
            earlier.append(use.value)
    return trials


def _is_in_doubt(step: LibraryValue, old: Answer, new: Answer) -> bool:
    is_past_its_warning = bool(old.warned) and not new.warned
    if isinstance(step, Attribute):
        if step.names or _surely_fails(old) or (old.state, new.state) == ("passed", "failed"):
            return False
        return new.is_lost_somewhere or is_past_its_warning or _surely_fails(new)
    if not isinstance(step, Call) or old.state == "failed":
        return False
    if new.state != "passed":
        return old.state == "unknown" and new.state == "failed" and not step.base.names
    arguments = step.arguments
    positions = zip(old.positions, new.positions, strict=False)
    has_lost_a_position = any(before and not after for before, after in positions)
    has_other_positions = with_another_name(old, new)
    return any(
        [has_lost_a_position, has_other_positions, is_past_its_warning, doubted_keywords(arguments, old, new)]
    )


def _question(step: LibraryValue, answers_to: AnswersTo, earlier: Sequence[Call]) -> Question | None:
    """Return the trial of a name or of a call. guest/api/trials.py explains the parts."""
    remaker = Remaker()
    named = step.base if isinstance(step, Call) else step
    if isinstance(named, Attribute) and not named.names:
        holder = remaker.expression(named.base)
        name = named.name
    else:
        holder = remaker.expression(named)
        name = ""
        earlier = ()
    old, new = answers_to(named)
    owners = tuple(map(tuple, old.owners or new.owners))
    if named is step:
        # Where neither side is sure of the class, only the real value can tell.
        owners = tuple(map(tuple, new.owners)) if _surely_fails(new) else ()
    if holder is None and not owners:
        return None
    positional = None
    keywords: tuple[tuple[str, str | None], ...] = ()
    doubted: tuple[str, ...] = ()
    if isinstance(step, Call):
        arguments = step.arguments
        positional = tuple(map(remaker.expression, arguments.positional))
        keywords = tuple(
            (keyword, remaker.expression(value)) for keyword, value in arguments.keywords.items()
        )
        doubted = tuple(doubted_keywords(arguments, *answers_to(step)))
    before_it = tuple(filter(None, map(remaker.expression, earlier)))
    return "trial", tuple(remaker.modules), holder, name, owners, positional, keywords, doubted, before_it


def _amended(step: LibraryValue, read: Answers, tried: Answers) -> Answers:
    """Return the answers that were `read` from the libraries, with what the trials have shown."""
    old, new = read
    old_trial, new_trial = tried
    works_on_the_old = old.model_copy(
        update={"state": "passed", "name": old_trial.name or old.name or new.name}
    )
    if not isinstance(step, Call):
        is_of_one_class = new_trial.has_an_empty_holder == old_trial.has_an_empty_holder
        is_gone = is_of_one_class and old_trial.state == "passed" and "AttributeError" in new_trial.kinds
        return (works_on_the_old, new_trial) if is_gone else read
    if new_trial.state == "failed" and _is_a_break(step, read, tried):
        return works_on_the_old, new_trial.model_copy(update={"name": new.name})
    if new_trial.state != "passed":
        return read
    changes: dict[str, object] = {"absorbed": _still_ignored(step, read, new_trial)}
    if new_trial.warned and moved_arguments(old, new):
        # The library still knows the former order, and says that it is on its way out.
        changes |= {"positions": [], "warned": new_trial.warned}
    if new_trial.result and not new_trial.has_stand_ins:
        changes["gives_the_same"] = new_trial.result == old_trial.result
    return old, new.model_copy(update=changes)


def _still_ignored(call: Call, read: Answers, new_trial: Answer) -> list[str]:
    """Return the absorbed keywords, without those that the library tells from a made-up one."""
    old, new = read
    doubted = doubted_keywords(call.arguments, old, new)
    return [name for name in new.absorbed if name not in doubted or name in new_trial.absorbed]


def _is_a_break(call: Call, read: Answers, tried: Answers) -> bool:
    """Return whether the team's own call would fail as the new side's trial did, and only there."""
    old_trial, new_trial = tried
    if new_trial.refused and not old_trial.refused:
        # No value could make the new side take this keyword.
        old = read[0]
        was_taken_by_name = (
            old.state == "passed" and distance_of(new_trial.refused, old) <= KeywordDistance.READ
        )
        return was_taken_by_name or old_trial.state == "passed"
    if old_trial.state != "passed":
        return False
    if read[1].state == "failed":
        # The real object confirms what was read of the class that it seemed to have.
        return "TypeError" in new_trial.kinds and _quoted_in(new_trial) == _quoted_in(read[1])
    doubted = doubted_keywords(call.arguments, *read)
    speaks_of_a_removal = bool(REMOVED.search(new_trial.message))
    if new_trial.has_stand_ins or old_trial.has_stand_ins or call.arguments.has_more:
        return speaks_of_a_removal and not set(re.findall(r"\w+", new_trial.message)).isdisjoint(doubted)
    # Another error may come from what only the trial lacks, such as a running event loop. With doubted
    # keywords, the trial has ruled that out by a call without them.
    refuses_an_argument = not {"TypeError", "ValueError"}.isdisjoint(new_trial.kinds)
    return refuses_an_argument or speaks_of_a_removal or bool(doubted)


def _quoted_in(answer: Answer) -> list[str]:
    return re.findall(r"'\w+'", answer.message)
