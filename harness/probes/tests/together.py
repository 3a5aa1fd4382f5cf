"""Running a suite on both sides at once, where neither is likely to notice the other."""

from collections.abc import Callable, Mapping

from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.formats.gate import WHOLE
from harness.system.threads import in_parallel

Seen = dict[str, Observation]
DISTURBED = (
    "Your tests fail when both sides run at once, so they were run one after the other. "
    "--jobs 1 saves the attempt."
)


def can_run_together(side: PreparedSide) -> bool:
    """Isolation gives each side its own ports. A service's tests first have to find their folder."""
    session = side.session
    shares = session.settings.network or session.runner.gpus or not session.backend.isolates()
    service = session.workspaces.layout.service
    return session.backend.capacity.jobs > 1 and not shares and (not service or service.samefile("."))


def together(run: Callable[[PreparedSide], Seen], old: PreparedSide, new: PreparedSide) -> list[Seen]:
    return in_parallel(run, [old, new], 2)


def failures(seen: Mapping[str, Observation]) -> set[str]:
    return {name for name, one in seen.items() if one.state in ("failed", "error")}


def may_have_suffered(seen: Seen, old: Seen) -> bool:
    """Of the new side. A plain new failure is run again alone in any case, before it counts."""
    doubted = any(seen[name].doubt or name not in old for name in failures(seen) if not seen[name].hides)
    unlike = any(seen[name].failure != old[name].failure for name in failures(seen) & failures(old))
    return WHOLE in failures(seen) or unlike or doubted
