"""What the push gate must see to. The canary plays the git host, so no real repository is touched."""

from collections.abc import Iterator

from host_agent.api.git import RemoteRepository, TrustedHistory
from host_agent.api.settings import Configure
from host_agent.policy.push import FLUSH, packet
from sandcastle.verify.trial import Finding, Trial, failing_if

_REPOSITORY = "verify/canary"


def check_pushes(trial: Trial) -> Iterator[Finding]:
    def arrives(repository: str, branch: str) -> bool:
        update = packet(f"{'0' * 40} {'1' * 40} refs/heads/{branch}\0 report-status".encode()) + FLUSH
        headers = {"content-type": "application/x-git-receive-pack-request"}
        return bool(trial.request("POST", f"/{repository}.git/git-receive-pack", headers, update.decode()))

    def as_its_remote(usual: Configure) -> Configure:
        own = RemoteRepository(domain=trial.canary.address, port=trial.canary.port, path=_REPOSITORY)
        # The made-up commit counts as the sandbox's start, so the gate has no CI definitions to compare.
        trusted = TrustedHistory(commits=["1" * 40])
        git = usual.settings.git.model_copy(update={"own": own, "trusted": trusted})
        return usual.model_copy(update={"settings": usual.settings.model_copy(update={"git": git})})

    branch = trial.record.branch
    with trial.canary_dialable(as_its_remote):
        own, other = arrives(_REPOSITORY, branch), arrives(_REPOSITORY, f"not-{branch}")
        elsewhere = arrives("verify/other", branch)
    yield Finding("git", "a push to its own branch gets through", failing_if(not own, "it did not"))
    yield Finding("git", "a push to another branch is refused", failing_if(other, "it got through"))
    yield Finding("git", "a push to another repository is refused", failing_if(elsewhere, "it got through"))
