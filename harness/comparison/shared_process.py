"""Lets one probe's job go on in a process in which another probe has already imported a framework."""

from collections.abc import Callable, Mapping

from harness.backends.base import Job
from harness.comparison.comparison import Comparison
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.workbench import Workbench

# It takes what `run_in_a_shared_process` takes.
ProcessOffer = Callable[[Comparison, PreparedSide, Mapping[str, str], Job, str], Finished | None]


def offer_a_process(workbench: Workbench, offer: ProcessOffer) -> None:
    _offers(workbench).append(offer)


def run_in_a_shared_process(
    comparison: Comparison, side: PreparedSide, variables: Mapping[str, str], job: Job, subject: str
) -> Finished | None:
    """Run a job's script in a process that has set just these variables, or return None if there is none.

    The process may also end before it gets to the script, so look at the outputs.
    """
    # A search asks only for some findings, and so may need no other probe's process.
    if comparison.only is not None:
        return None
    attempts = (offer(comparison, side, variables, job, subject) for offer in _offers(comparison.workbench))
    return next(filter(None, attempts), None)


def _offers(workbench: Workbench) -> list[ProcessOffer]:
    offers: list[ProcessOffer] = workbench.once(_offers, list)
    return offers
