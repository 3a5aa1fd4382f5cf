"""Finds the commit with the old side, for each event that can start a workflow."""

from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.workflows.action.checkout import Checkout
from harness.workflows.action.inputs import WorkflowEvent

_HOW_TO_NAME_THE_BASE = "Name the commit with the old side in the input `base`."
_PULL_REQUEST_EVENTS = ("pull_request", "pull_request_review", "pull_request_review_comment")


@dataclass(frozen=True)
class Base:
    """The commit that has the old side."""

    commit: str
    # Says in words which commit that is, such as "the commit before this push".
    meaning: str


def refuse_an_unsafe_event(event: WorkflowEvent) -> None:
    """Raise UsageError for an event that would run a pull request's packages beside the team's secrets."""
    if event.name == "pull_request_target":
        raise UsageError(
            "The action does not run on pull_request_target. That event checks out your own branch and not "
            "the pull request, so the gate would compare the base with itself. With the pull request checked "
            "out, its packages would run beside your secrets. Use `on: pull_request`. Dependabot's runs then "
            "get the secrets that you store as Dependabot secrets."
        )


def base_of(event: WorkflowEvent, checkout: Checkout, base_input: str) -> Base:
    """Return the commit that the checkout is compared with. Raise UsageError where there is none."""
    if _names_a_commit(base_input):
        return _fetch_base(checkout, base_input, "the input `base`")
    if event.name in _PULL_REQUEST_EVENTS:
        return _pull_request_base(event, checkout)
    if event.name == "merge_group":
        return _merge_group_base(event, checkout)
    if event.name == "push":
        return _push_base(event, checkout)
    raise UsageError(
        f"The event {event.name} names no change to gate. {_HOW_TO_NAME_THE_BASE} "
        "The action works it out for pull_request, merge_group and push."
    )


def _pull_request_base(event: WorkflowEvent, checkout: Checkout) -> Base:
    head = event.value("pull_request", "head", "sha")
    parents = checkout.parents()
    is_githubs_merge = checkout.head == event.commit and event.ref.startswith("refs/pull/")
    # The payload's base.sha can lag behind, and would put what was merged since down to this pull request.
    if len(parents) == 2 and checkout.head != head and (is_githubs_merge or parents[1] == head):
        return _fetch_base(checkout, parents[0], "the first parent of the pull request's merge commit")

    _require_the_change(event, checkout, head)
    branch = event.value("pull_request", "base", "ref") or ""
    fork_point = checkout.fork_point(checkout.head, checkout.branch(branch))
    if fork_point is None or checkout.fork_point(fork_point, head) == head:
        # The branch is gone, or has taken the pull request in since.
        recorded = _fetch_base(
            checkout, event.value("pull_request", "base", "sha"), "the pull request's base"
        )
        fork_point = checkout.fork_point(checkout.head, recorded.commit)
    if fork_point is None:
        raise UsageError(
            f"The checkout of this {event.name} does not show where it left {branch}. "
            "Give actions/checkout `fetch-depth: 0`."
        )
    return Base(fork_point, f"where the pull request left {branch}")


def _merge_group_base(event: WorkflowEvent, checkout: Checkout) -> Base:
    _require_the_change(event, checkout, event.value("merge_group", "head_sha"))
    parent = _fetch_base(checkout, event.value("merge_group", "base_sha"), "the merge group's parent")
    # The parent may be an earlier entry of the queue, which can be merged on the strength of this one.
    branch = (event.value("merge_group", "base_ref") or "").removeprefix("refs/heads/")
    fork_point = checkout.fork_point(parent.commit, checkout.branch(branch))
    if fork_point is None:
        return parent
    return Base(fork_point, f"where the merge queue left {branch}")


def _push_base(event: WorkflowEvent, checkout: Checkout) -> Base:
    if event.value("deleted"):
        raise UsageError(f"This push deletes {event.ref}, so there is no change to gate.")
    # For a tag, the payload's `after` is the tag's own object.
    _require_the_change(event, checkout, event.commit or event.value("after"))
    default_branch = event.value("repository", "default_branch")
    is_long_lived = event.ref == f"refs/heads/{default_branch}" or event.ref_is_protected
    before = event.value("before")
    is_first_push = not _names_a_commit(before)
    if default_branch and (is_first_push or not is_long_lived):
        # Compared only with the push before it, a blocked upgrade would be allowed after any further push.
        tip = checkout.branch(default_branch)
        if tip is None:
            raise UsageError(
                f"This push is compared with {default_branch}, which the checkout lacks. "
                "Give actions/checkout `fetch-depth: 0`."
            )
        fork_point = checkout.fork_point(checkout.head, tip)
        if fork_point and fork_point != checkout.head:
            return Base(fork_point, f"where {event.ref} left {default_branch}")
    if is_first_push:
        raise UsageError(
            f"This push creates {event.ref}, with no commit of its own on top of the default branch. So it "
            f"has no change to gate. {_HOW_TO_NAME_THE_BASE}"
        )
    return _fetch_base(checkout, before, "the commit before this push")


def _require_the_change(event: WorkflowEvent, checkout: Checkout, commit: str | None) -> None:
    """Refuse a checkout of something else, whose gate would say nothing about the event's change."""
    if not commit:
        raise UsageError(
            f"This {event.name} event does not say which commit it is about. {_HOW_TO_NAME_THE_BASE}"
        )
    if not checkout.contains(commit):
        raise UsageError(
            f"The checkout is at {checkout.head[:12]}, and lacks {commit[:12]}, which this {event.name} "
            "event is about. Leave `ref` out of actions/checkout, or name the old side in the input `base`."
        )


def _fetch_base(checkout: Checkout, revision: str | None, meaning: str) -> Base:
    """Return the revision as the base, and fetch it if need be. Raise UsageError if it cannot be had."""
    commit = checkout.commit(revision) if revision else None
    if commit is None:
        raise UsageError(
            f"The old side is in {revision}, {meaning}. The checkout lacks that commit, and it could not be "
            "fetched. Give actions/checkout `fetch-depth: 0`, or name another in the input `base`."
        )
    return Base(commit, meaning)


def _names_a_commit(revision: str | None) -> bool:
    """Return whether a commit is named. GitHub gives zeros for the commit before a first push."""
    return bool(revision and revision.strip("0"))
