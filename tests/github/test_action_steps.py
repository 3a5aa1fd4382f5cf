"""The action's first step on real repositories: each event's base, the fetching, and the cache's keys."""

import os
import shutil
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from harness.cli.action import command
from tests.support.actions import event_variables, read_assignments
from tests.support.repositories import RemoteRepository, git

NO_COMMIT = "0" * 40
LOST_COMMIT = "1234567890" * 4


@dataclass
class StepResult:
    """The exit code, the log and the outputs of the action's first step."""

    code: int
    printed: str
    outputs: dict

    @property
    def base(self):
        assert self.code == 0, self.printed
        return self.outputs["base"]

    @property
    def refusal(self):
        assert (self.code, self.outputs) == (2, {})
        return self.printed.partition("::error::")[2]


@dataclass
class History:
    """The commits of a repository with one branch.

    The branch has `bump` and `later`, and leaves main at `fork`. Main has gone on to `tip`.
    """

    server: RemoteRepository
    start: str
    fork: str
    bump: str
    later: str
    tip: str

    def pull_request(self, head=None):
        """Return the event's payload for a pull request of the branch."""
        return {
            "pull_request": {"head": {"sha": head or self.later}, "base": {"sha": self.start, "ref": "main"}}
        }


@pytest.fixture
def history(tmp_path):
    server = RemoteRepository(tmp_path / "server")
    start = server.commit({"requirements.txt": "lib==1\n"})
    fork = server.commit({"app.py": ""})
    bump = server.commit({"requirements.txt": "lib==2\n"}, new_branch="bump")
    later = server.commit({"README": ""})
    server.git("switch", "main")
    tip = server.commit({"other.py": ""})
    return History(server, start, fork, bump, later, tip)


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Return a function that runs the step in a checkout, with an event and the action's inputs."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def run(checkout, event_name, payload, commit="", ref="refs/heads/main", variables=(), **inputs):
        outputs = tmp_path / "outputs"
        outputs.write_text("")
        environment = event_variables(tmp_path, event_name, payload, commit, ref) | {
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_WORKSPACE": str(checkout),
            "GITHUB_REF_PROTECTED": "false",
            "RUNNER_TEMP": str(tmp_path / "temp"),
            # The step changes this. Naming it here has click put it back afterwards.
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        for key, value in ({"file": "requirements.txt"} | inputs).items():
            environment[f"REPRO_ACTION_{key.upper()}"] = value
        monkeypatch.chdir(checkout)
        result = CliRunner().invoke(
            command, ["prepare"], env=environment | dict(variables), catch_exceptions=False
        )
        return StepResult(result.exit_code, result.output, read_assignments(outputs))

    return run


@pytest.fixture
def checkout_of(history, tmp_path):
    return lambda commit, depth=1: history.server.checkout(tmp_path / "checkout", commit, depth)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_pull_requests_base_is_the_first_parent_of_its_merge(history, checkout_of, prepare, depth):
    merge = history.server.merge_for_a_pull_request("bump")
    checkout = checkout_of(merge, depth)

    prepared = prepare(checkout, "pull_request", history.pull_request(), merge, "refs/pull/1/merge")

    assert prepared.base == history.tip
    assert git(checkout, "rev-parse", "--is-shallow-repository") == "false"


def test_the_head_of_a_pull_request_is_compared_with_where_it_branched(history, checkout_of, prepare):
    assert prepare(checkout_of(history.later), "pull_request", history.pull_request()).base == history.fork


def test_a_head_that_merged_main_in_is_not_taken_for_githubs_merge(history, checkout_of, prepare):
    history.server.git("switch", "bump")
    history.server.git("merge", "--message", "Update", "main")
    head = history.server.head()

    assert prepare(checkout_of(head), "pull_request", history.pull_request(head)).base == history.tip


def test_a_head_that_main_has_taken_in_since_is_not_its_own_base(history, checkout_of, prepare):
    history.server.git("merge", "--message", "Take it", "bump")

    assert prepare(checkout_of(history.later), "pull_request", history.pull_request()).base == history.start


def test_a_checkout_without_the_events_change_is_refused(history, checkout_of, prepare):
    checkout = checkout_of(history.tip)
    events = {
        "pull_request": history.pull_request(),
        "merge_group": {"merge_group": {"head_sha": history.later, "base_sha": history.fork}},
        "push": {"before": history.fork, "after": history.later},
    }

    for name, payload in events.items():
        refusal = prepare(checkout, name, payload).refusal
        assert f"lacks {history.later[:12]}, which this {name} event" in refusal


@pytest.mark.parametrize("inputs", [{}, {"base": "HEAD^"}, {"arguments": "--from=old.txt"}])
def test_pull_request_target_is_refused_whatever_is_checked_out(history, checkout_of, prepare, inputs):
    prepared = prepare(checkout_of(history.later), "pull_request_target", history.pull_request(), **inputs)

    assert "compare the base with itself" in prepared.refusal
    assert "Dependabot secrets" in prepared.refusal


def test_a_merge_group_is_gated_with_the_entries_before_it(history, checkout_of, prepare):
    group = {"head_sha": history.later, "base_sha": history.bump, "base_ref": "refs/heads/main"}

    assert prepare(checkout_of(history.later), "merge_group", {"merge_group": group}).base == history.fork


def test_a_push_of_several_commits_to_main_is_compared_with_what_was_there(history, checkout_of, prepare):
    payload = {"before": history.start, "after": history.tip}

    assert prepare(checkout_of(history.tip), "push", payload, history.tip).base == history.start


def test_a_forced_push_to_main_is_compared_with_the_commit_that_it_replaced(history, checkout_of, prepare):
    history.server.git("branch", "--delete", "--force", "bump")
    checkout = checkout_of(history.tip, depth=0)

    fetched = prepare(checkout, "push", {"before": history.later, "forced": True}, history.tip)
    lost = prepare(checkout, "push", {"before": LOST_COMMIT, "forced": True}, history.tip)

    assert fetched.base == history.later
    assert "the commit before this push" in lost.refusal


def test_each_push_to_a_branch_gates_the_whole_branch_unless_it_is_protected(history, checkout_of, prepare):
    checkout = checkout_of(history.later)

    def base_after(before, **variables):
        return prepare(checkout, "push", {"before": before}, history.later, "refs/heads/bump", variables).base

    for before in (NO_COMMIT, LOST_COMMIT, history.bump):
        assert base_after(before) == history.fork
    assert base_after(history.bump, GITHUB_REF_PROTECTED="true") == history.bump


@pytest.mark.parametrize("ref", ["refs/heads/main", "refs/heads/copy", "refs/tags/v1"])
def test_a_first_push_with_no_commit_of_its_own_has_no_base(history, checkout_of, prepare, ref):
    prepared = prepare(checkout_of(history.tip), "push", {"before": NO_COMMIT}, history.tip, ref)

    assert f"This push creates {ref}" in prepared.refusal


def test_another_event_is_named_and_needs_a_base_only_for_a_gate(history, checkout_of, prepare):
    history.server.git("tag", "v1", history.start)
    checkout = checkout_of(history.later)

    assert "The event schedule names no change" in prepare(checkout, "schedule", {}).refusal
    for name, commit in {"main": history.tip, "HEAD^": history.bump, "v1": history.start}.items():
        assert prepare(checkout, "schedule", {}, base=name).base == commit
    assert "could not be fetched" in prepare(checkout, "schedule", {}, base="--upload-pack=false").refusal
    for inputs in ({"upgrade": "True"}, {"warm_up": "true"}, {"arguments": "--from\r\nold.txt\r\n"}):
        assert prepare(checkout, "schedule", {}, **inputs).code == 0


def test_a_private_history_is_fetched_with_the_token_which_is_stored_nowhere(
    history, checkout_of, prepare, tmp_path
):
    checkout = checkout_of(history.tip)
    git(checkout, "config", "credential.helper", f"store --file={tmp_path}/stored")
    with history.server.served_privately("the-token") as address:
        git(checkout, "remote", "set-url", "origin", f"{address}/server")
        event = ("push", {"before": history.fork}, history.tip)
        elsewhere = {"GITHUB_SERVER_URL": "https://example.org"}
        withheld = prepare(checkout, *event, variables=elsewhere, token="the-token")
        fetched = prepare(checkout, *event, variables={"GITHUB_SERVER_URL": address}, token="the-token")

    assert "could not read Username" in withheld.printed
    assert "fetch-depth: 0" in withheld.refusal
    assert fetched.base == history.fork
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"the-token" in path.read_bytes()]


def test_another_users_checkout_is_read_with_the_users_own_settings(history, checkout_of, prepare, tmp_path):
    checkout = checkout_of(history.tip).rename(tmp_path / 'a "quoted" \\ name')
    git(checkout, "remote", "set-url", "origin", "alias:server")
    settings = tmp_path / "home/.gitconfig"
    settings.parent.mkdir()
    text = f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = alias:\n'
    text += f"[safe]\ndirectory = {history.server.folder}/.git\n"
    settings.write_text(text)
    variables = {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "HOME": str(settings.parent),
        "GIT_CONFIG_GLOBAL": None,
    }

    prepared = prepare(checkout, "push", {"before": history.fork}, history.tip, variables=variables)

    assert prepared.base == history.fork
    assert settings.read_text() == text


def test_a_download_without_git_says_so(history, checkout_of, prepare):
    checkout = checkout_of(history.tip)
    shutil.rmtree(checkout / ".git")

    prepared = prepare(checkout, "push", {"before": history.fork}, history.tip, variables={"PATH": ""})

    assert "install git before that" in prepared.refusal


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"upgrade": "yes"}, "Give true or false"),
        ({"upgrade": "true", "warm_up": "true"}, "are both true"),
        ({"arguments": "--out=mine"}, "output `report`"),
        ({"file": ""}, "`file` is empty"),
    ],
)
def test_bad_inputs_are_refused(prepare, tmp_path, inputs, cause):
    assert cause in prepare(tmp_path, "schedule", {}, **inputs).refusal


def test_keys_are_shared_only_by_runs_that_can_use_each_others_results(prepare, tmp_path):
    def widest_key(**inputs):
        outputs = prepare(tmp_path, "schedule", {}, **inputs).outputs
        assert "," not in outputs["key"]
        assert all(map(outputs["key"].startswith, outputs["restore-keys"].splitlines()))
        return outputs["restore-keys"].splitlines()[-1]

    warmed = widest_key(warm_up="true")

    assert widest_key(arguments="--from=old.txt", file="./requirements.txt") == warmed
    assert widest_key(upgrade="true") != warmed
    assert widest_key(warm_up="true", file="a,b/requirements.txt") != warmed


def test_a_submodule_is_fetched_at_the_commit_that_the_base_records(history, prepare, tmp_path):
    library = RemoteRepository(tmp_path / "library")
    old_commit = library.commit({"helper.py": "old"})
    local_files = ["-c", "protocol.file.allow=always"]
    history.server.git(*local_files, "submodule", "add", library.folder.as_uri(), "library")
    base = history.server.commit({"app.py": "import library"})
    library.commit({"helper.py": "new"})
    history.server.git(*local_files, "submodule", "update", "--remote")
    head = history.server.commit({"requirements.txt": "lib==2\n"}, new_branch="port")
    merge = history.server.merge_for_a_pull_request("port")
    checkout = history.server.checkout(tmp_path / "checkout", merge)
    git(checkout, *local_files, "submodule", "update", "--init", "--depth=1")

    prepared = prepare(checkout, "pull_request", history.pull_request(head), merge, "refs/pull/1/merge")

    assert prepared.base == base
    assert git(checkout / "library", "show", f"{old_commit}:helper.py") == "old"
