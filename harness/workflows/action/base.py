"""Which commit has the old side, for each event that can start a workflow."""

from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.workflows.action.checkout import Checkout
from harness.workflows.action.inputs import WorkflowEvent

_NAME_IT = "Name the commit with the old side in the input `base`."
_PULL_REQUEST_EVENTS = ("pull_request", "pull_request_review", "pull_request_review_comment")


@dataclass(frozen=True)
class Base:
    """`meaning` says in words what the commit is."""

    commit: str
    meaning: str


def refuse_an_unsafe_event(event: WorkflowEvent) -> None:
    if event.name == "pull_request_target":
        raise UsageError(
            "The action does not run on pull_request_target. That event checks out your own branch and not "
            "the pull request, so the gate would compare the base with itself. With the pull request checked "
            "out, its packages would run beside your secrets. Use `on: pull_request`. Dependabot's runs then "
            "get the secrets that you store as Dependabot secrets."
        )


def base_of(event: WorkflowEvent, checkout: Checkout, named: str) -> Base:
    """Return the commit that the checkout is compared with. Raise UsageError where there is none."""
    if _names_a_commit(named):
        return _required(checkout, named, "the input `base`")
    if event.name in _PULL_REQUEST_EVENTS:
        return _of_a_pull_request(event, checkout)
    if event.name == "merge_group":
        return _of_a_merge_group(event, checkout)
    if event.name == "push":
        return _of_a_push(event, checkout)
    raise UsageError(
        f"The event {event.name} names no change to gate. {_NAME_IT} "
        "The action works it out for pull_request, merge_group and push."
    )


def _of_a_pull_request(event: WorkflowEvent, checkout: Checkout) -> Base:
    head = event.value("pull_request", "head", "sha")
    parents = checkout.parents()
    is_githubs_merge = checkout.head == event.commit and event.ref.startswith("refs/pull/")
    # The payload's base.sha can lag behind, and would put what was merged since down to this pull request.
    if len(parents) == 2 and checkout.head != head and (is_githubs_merge or parents[1] == head):
        return _required(checkout, parents[0], "the first parent of the pull request's merge commit")

    _require_the_change(event, checkout, head)
    branch = event.value("pull_request", "base", "ref") or ""
    fork_point = checkout.fork_point(checkout.head, checkout.branch(branch))
    if fork_point is None or checkout.fork_point(fork_point, head) == head:
        # The branch is gone, or has taken the pull request in since.
        recorded = _required(checkout, event.value("pull_request", "base", "sha"), "the pull request's base")
        fork_point = checkout.fork_point(checkout.head, recorded.commit)
    if fork_point is None:
        raise UsageError(
            f"The checkout of this {event.name} does not show where it left {branch}. "
            "Give actions/checkout `fetch-depth: 0`."
        )
    return Base(fork_point, f"where the pull request left {branch}")


def _of_a_merge_group(event: WorkflowEvent, checkout: Checkout) -> Base:
    _require_the_change(event, checkout, event.value("merge_group", "head_sha"))
    parent = _required(checkout, event.value("merge_group", "base_sha"), "the merge group's parent")
    # The parent may be an earlier entry of the queue, which can be merged on the strength of this one.
    branch = (event.value("merge_group", "base_ref") or "").removeprefix("refs/heads/")
    fork_point = checkout.fork_point(parent.commit, checkout.branch(branch))
    if fork_point is None:
        return parent
    return Base(fork_point, f"where the merge queue left {branch}")


def _of_a_push(event: WorkflowEvent, checkout: Checkout) -> Base:
    if event.value("deleted"):
        raise UsageError(f"This push deletes {event.ref}, so there is no change to gate.")
    # For a tag, the payload's `after` is the tag's own object.
    _require_the_change(event, checkout, event.commit or event.value("after"))
    default_branch = event.value("repository", "default_branch")
    is_lasting = event.ref == f"refs/heads/{default_branch}" or event.ref_is_protected
    before = event.value("before")
    is_first_push = not _names_a_commit(before)
    if default_branch and (is_first_push or not is_lasting):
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
            f"has no change to gate. {_NAME_IT}"
        )
    return _required(checkout, before, "the commit before this push")


def _require_the_change(event: WorkflowEvent, checkout: Checkout, commit: str | None) -> None:
    """Refuse a checkout of something else, whose gate would say nothing about the event's change."""
    if not commit:
        raise UsageError(f"This {event.name} event does not say which commit it is about. {_NAME_IT}")
    if not checkout.contains(commit):
        raise UsageError(
            f"The checkout is at {checkout.head[:12]}, and lacks {commit[:12]}, which this {event.name} "
            "event is about. Leave `ref` out of actions/checkout, or name the old side in the input `base`."
        )


def _required(checkout: Checkout, revision: str | None, meaning: str) -> Base:
    commit = checkout.commit(revision) if revision else None
    if commit is None:
        raise UsageError(
            f"The old side is in {revision}, {meaning}. The checkout lacks that commit, and it could not be "
            "fetched. Give actions/checkout `fetch-depth: 0`, or name another in the input `base`."
        )
    return Base(commit, meaning)


def _names_a_commit(revision: str | None) -> bool:
    """GitHub gives zeros for the commit before a first push."""
    return bool(revision and revision.strip("0"))
