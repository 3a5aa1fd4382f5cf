"""Puts requests to guest/advice/ on one side."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness import guest
from harness.analysis.variables import switches_by_file, undisputed_variables
from harness.comparison.comparison import Comparison
from harness.core.errors import SetupError
from harness.formats.replacements import Basis
from harness.gate.advice.offers import Offer
from harness.gate.advice.subjects import AdviceSubject
from harness.guest.advice.main import REPLIES_FILE, REQUESTS_FILE
from harness.guest.advice_start import GUEST_PACKAGE_NAME
from harness.sides.side import Side

TIMEOUT = 120


class SampleRun(BaseModel, frozen=True, defer_build=True):
    """One real call. Unless it raised an `error`, its `value` has the text of each aspect, by name."""

    value: dict[str, str] = {}
    warned: str = ""
    error: str = ""


class NameSurvey(BaseModel, frozen=True, defer_build=True):
    """What a side has of a subject.

    `hints` may name its replacement, and `aliases` are the same object. `neighbours` are the names beside
    it, or the parameters. `runs` are the team's call by the name of each sample with which that works, and
    `runs_without` are the same without the keyword, whose `default` is a literal.
    """

    # The full name, where the subject has only its class.
    name: str = ""
    is_there: bool = False
    hints: list[str] = []
    aliases: list[str] = []
    neighbours: list[str] = []
    default: str = ""
    builds_an_object: bool = False
    is_a_module: bool = False
    runs: dict[str, SampleRun] = {}
    runs_without: dict[str, SampleRun] = {}


class TriedCandidate(BaseModel, frozen=True, defer_build=True):
    """A name or a keyword that the new side has tried. `offer` is its position among the library's offers.

    A `failure` is what any use of it raises, and a `refusal` what the team's arguments do. A function
    that replaces a method `takes_the_object` first.
    """

    new: str
    basis: Basis
    offer: int | None = None
    failure: str = ""
    refusal: str = ""
    takes_the_object: bool = False
    warned: str = ""
    runs: dict[str, SampleRun] = {}


class CandidatesReply(BaseModel, frozen=True, defer_build=True):
    """What the new side has tried for one subject, and what the call gives there without the keyword."""

    candidates: list[TriedCandidate] = []
    runs_without: dict[str, SampleRun] = {}
    default: str = ""


@dataclass(frozen=True)
class AdviceInquiry:
    """A subject with all that is known of it before the new side tries anything."""

    subject: AdviceSubject
    old: NameSurvey
    # The sentences that say what to use instead, and what they offer.
    hints: Sequence[str] = ()
    offers: Sequence[Offer] = ()
    # The release between the two sides that gave the hints, if neither side did.
    said_by: str | None = None


def surveys_of(subjects: Sequence[AdviceSubject], side: Side, comparison: Comparison) -> list[NameSurvey]:
    """Return what a side has of each subject. A survey is empty where the side gave no answer."""
    requests = [{**_about(subject), "old": None} for subject in subjects]
    replies = _replies(subjects, requests, side, comparison, "looking for replacements")
    return [NameSurvey.model_validate(reply or {}) for reply in replies]


def try_candidates(
    inquiries: Sequence[AdviceInquiry], comparison: Comparison
) -> list[CandidatesReply | None]:
    """Return what the new side has tried for each inquiry, or None where it gave no answer."""
    requests = [
        {
            **_about(inquiry.subject),
            "old": inquiry.old.model_dump(),
            "offers": list(map(asdict, inquiry.offers)),
        }
        for inquiry in inquiries
    ]
    subjects = [inquiry.subject for inquiry in inquiries]
    replies = _replies(subjects, requests, comparison.new, comparison, "trying replacements")
    return [CandidatesReply.model_validate(reply) if reply else None for reply in replies]


def _about(subject: AdviceSubject) -> dict[str, object]:
    return {
        "name": subject.name,
        "keyword": subject.keyword,
        "call": subject.call,
        "modules": subject.modules,
    }


def _replies(
    subjects: Sequence[AdviceSubject],
    requests: Sequence[object],
    side: Side,
    comparison: Comparison,
    step: str,
) -> list[Any]:
    """Return the reply to each request. Only files whose programs set other switches need a process more."""
    facts = comparison.session.facts.api
    graph = comparison.code.import_graph
    switches_of = switches_by_file(graph, facts)
    positions_by_switches: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for position, subject in enumerate(subjects):
        switches = min(switches_of.get(subject.file or Path(), ()), default=())
        positions_by_switches.setdefault(switches, []).append(position)

    replies: dict[int, Any] = {}
    for switches, positions in positions_by_switches.items():
        files = switches_of.keys() & {subjects[position].file for position in positions}
        order = {
            "variables": undisputed_variables(graph, files, facts) | dict(switches),
            "facts": asdict(facts),
            "requests": [requests[position] for position in positions],
        }
        # A process that dies has replied to the requests before that one.
        replies.update(zip(positions, _run(order, side, comparison, step), strict=False))
    return [replies.get(position) for position in range(len(subjects))]


def _run(order: Mapping[str, object], side: Side, comparison: Comparison, step: str) -> list[Any]:
    try:
        prepared = comparison.prepared(side)
    except SetupError:
        return []
    inputs: dict[str, Path | bytes] = {
        GUEST_PACKAGE_NAME: guest.PACKAGE,
        REQUESTS_FILE: json.dumps(order).encode(),
    }
    job = prepared.job("advice", guest.ADVICE_START)
    job = replace(job, inputs=inputs, timeout=TIMEOUT, self_contained=True)
    replies = prepared.execute(job, step, alone=False).outputs / REPLIES_FILE
    if not replies.exists():
        return []
    return list(map(json.loads, replies.read_text("utf-8").split("\n")[:-1]))
