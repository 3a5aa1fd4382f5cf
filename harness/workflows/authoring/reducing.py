"""`repro new --reduce`: what a smaller script must still do, tried where it fails and where it works."""

import ast
import io
import re
import signal
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import guest
from harness.backends.base import Environment, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError, shown
from harness.core.evidence import Ending
from harness.core.facts import Facts
from harness.core.verdict import how_it_ended
from harness.formats.bisect import Answer
from harness.search.literal_values import Literals, literals_in, with_values_kept
from harness.search.oracle import Oracle
from harness.search.reduction import reductions
from harness.system.machine import usable_memory
from harness.system.output import examine, last_error, printed_lines
from harness.workflows.authoring import silent_values
from harness.workflows.authoring.adopting import Adopted, run_script
from harness.workflows.authoring.silent_values import Value

# A smaller script may loop for ever. It gets this many times the first one's time, and some seconds more.
SLOWER, GRACE_SECONDS = 3, 5
_FRAME = re.compile(r'File "([^"]+)", line (\d+), in (\S+)')


@dataclass(frozen=True)
class ReductionSides:
    name: str
    timeout: float
    facts: Facts
    bad: Environment
    good: Environment | None

    def on_bad(self, script: str) -> tuple[Ending, bytes]:
        return self._run(self.bad, script)

    def on_good(self, script: str) -> tuple[Ending, bytes]:
        assert self.good
        return self._run(self.good, script)

    def sources(self, script: str, start: str = "") -> Literals:
        watching = guest.LAST_VALUES.read_text(encoding="utf-8") + start
        return literals_in(self.on_bad(_beginning_with(watching, with_values_kept(script)))[1])

    def after(self, *first_runs: Ending) -> "ReductionSides":
        seconds = SLOWER * max(one.seconds for one in first_runs) + GRACE_SECONDS
        return replace(self, timeout=min(self.timeout, seconds))

    def _run(self, environment: Environment, script: str) -> tuple[Ending, bytes]:
        job = Job(self.name, script.encode(), self.timeout, usable_memory(), (), self.facts.env)
        return run_script(environment, job, Activity(), "")


def check_syntax(path: Path, body: str) -> None:
    try:
        ast.parse(body)
    except (SyntaxError, ValueError) as failure:
        line = getattr(failure, "lineno", None)
        raise UsageError(
            f"cannot be reduced, as it does not compile: {failure.args[0]}", path, line
        ) from None


def works_on_good(path: Path, body: str, sides: ReductionSides) -> Ending:
    ending, output = sides.on_good(body)
    if not ended_well(ending):
        said = last_error(list(printed_lines(io.BytesIO(output), body.encode())))
        raise SetupError(f"{shown(path)} fails on the good side too ({how_it_ended(ending)}): {said}")
    return ending


def smaller_failures(draft: Adopted, sides: ReductionSides) -> Iterator[str]:
    """Each shows the same signature, from the same function of a package."""
    signature, (lines, origin) = (
        tomllib.loads(f"it = {draft.signature}")["it"],
        _frames(draft.lines, sides.name),
    )

    def fails_alike(script: str) -> bool:
        ending, output = sides.on_bad(script)
        if not isinstance(signature, str):
            died = "signal" in signature and -ending.code == signal.Signals[signature["signal"]]
            return ending.limit == "time" if "timeout" in signature else died and not ending.limit
        if (
            ending.limit
            or not ending.code
            or not examine(io.BytesIO(output), [signature], script.encode()).match
        ):
            return False
        return _frames(list(printed_lines(io.BytesIO(output), script.encode())), sides.name)[1] == origin

    def judge(script: str, _: int) -> Answer:
        is_bad = fails_alike(script) and (not sides.good or ended_well(sides.on_good(script)[0]))
        return "bad" if is_bad else "good"

    return reductions(draft.body, lines, Oracle(judge), sides.sources(draft.body))


@dataclass
class SilentDifference:
    """`marked` is the script with the value that differs noted. `expected` has the good side's, by script."""

    marked: str
    expected: dict[str, Value] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path, body: str, sides: ReductionSides) -> "SilentDifference":
        noting = _noting(silent_values.with_values_noted(body))
        good, again, bad = (
            silent_values.values_in(run(noting)[1]) for run in (sides.on_good, sides.on_good, sides.on_bad)
        )
        place = silent_values.first_difference(good, again, bad)
        if place is None:
            cause = "no value that two runs of the good side agree on differs here"
            remedy = "If the difference is in an object, print the part of it that matters."
            raise SetupError(
                f"{shown(path)} does not fail here, and {cause}, so no case was written. {remedy}"
            )
        marked = silent_values.with_values_noted(body, place)
        return cls(marked, {marked: good[place]})

    def asserting(self, marked: str) -> str:
        return silent_values.with_assertion(marked, self.expected[marked])

    def smaller(self, sides: ReductionSides) -> Iterator[str]:
        """The value may change on the way, as long as it is steady on the good side and another here."""

        def judge(script: str, _: int) -> Answer:
            runnable = _noting(script)
            seen: list[Value] = []
            for run in (
                (sides.on_bad, sides.on_good, sides.on_good) if silent_values.is_marked(script) else ()
            ):
                ending, output = run(runnable)
                values = list(silent_values.values_in(output).values()) if ended_well(ending) else []
                seen += values
                if len(values) != 1 or (len(seen) == 2 and not silent_values.differs(seen[1], seen[0])):
                    return "good"
            if not seen or not seen[1].agrees_with(seen[2]):
                return "good"
            self.expected[script] = seen[1]
            return "bad"

        sources = sides.sources(self.marked, f"def {silent_values.MARK}(*_):\n    raise SystemExit\n")
        return map(
            self.asserting,
            reductions(self.marked, silent_values.marked_lines(self.marked), Oracle(judge), sources),
        )


def _noting(script: str) -> str:
    return _beginning_with(guest.NOTED_VALUE.read_text(encoding="utf-8"), script)


def _beginning_with(start: str, script: str) -> str:
    lines = script.splitlines(keepends=True)
    future = [line for line in lines if line.startswith("from __future__ ")]
    return "".join([*future, start, *(line for line in lines if line not in future)])


def ended_well(ending: Ending) -> bool:
    return not ending.code and not ending.limit


def _frames(output: Sequence[str], name: str) -> tuple[list[int], tuple[str, str] | None]:
    """The script's lines in the tracebacks; and the innermost function, unless that is the script's own."""
    frames = _FRAME.findall("".join(output))
    own = [path.endswith(f"/script/{name}.py") for path, _, _ in frames]
    lines = [int(line) for (_, line, _), is_own in zip(frames, own, strict=True) if is_own]
    return lines, (frames[-1][0], frames[-1][2]) if frames and not own[-1] else None
