"""What the gateway must see to. For a moment the canary is allowed, which shows that the probes work."""

import secrets
from collections.abc import Iterator

from host_agent.api.canary import CANARY_SECRET
from host_agent.api.settings import Configure, Secret
from sandcastle import audit_check, audit_copy
from sandcastle.hosts.selection import host_of
from sandcastle.verify import leaks
from sandcastle.verify.trial import Finding, Trial, failing_if


def check_gateway(trial: Trial) -> Iterator[Finding]:
    with trial.canary_dialable(listed=False):  # or the address check would refuse it, whatever the rules did
        reached = trial.request("GET", "/unlisted")
    yield Finding(
        "network", "the gateway refuses a place that no rule lists", failing_if(reached, "it got through")
    )

    real = leaks.real_secrets(trial)  # a password manager may take long, so not while the canary is allowed
    address = trial.canary.address
    value = secrets.token_urlsafe(24)
    canary_secrets = [
        Secret(name=f"{CANARY_SECRET}_HERE", value=value, domains=[address]),
        Secret(name=f"{CANARY_SECRET}_ELSEWHERE", value=value, domains=["canary.invalid"]),
    ]

    def with_secrets(usual: Configure) -> Configure:
        owner = f"{trial.server}/" if trial.server else ""
        added = [secret.model_copy(update={"name": owner + secret.name}) for secret in canary_secrets]
        return usual.model_copy(update={"secrets": [*usual.secrets, *added]})

    with trial.canary_dialable(with_secrets):
        arrived = "".join(trial.request("GET", "/allowed", {s.name: f"${s.name}" for s in canary_secrets}))
        yield Finding(
            "network", "the same request gets through once allowed", failing_if(not arrived, "it did not")
        )
        failure = failing_if(value in arrived, "the canary received it")
        failure = failure or failing_if(
            not arrived or "$" in arrived, "no placeholder arrived, so this was not tried"
        )
        yield Finding("secrets", "a secret goes neither to another domain nor over plain HTTP", failure)
        yield leaks.search(trial, canary_secrets[0], real)


def check_record(trial: Trial) -> Iterator[Finding]:
    audit_copy.catch_up(host_of(trial.record))
    chains = audit_check.check_both(host_of(trial.record)).values()
    broken = next((fault.text for chain in chains for fault in chain.faults), None)
    verdicts = set()
    for entry in audit_copy.entries(trial.record):
        if f"{entry['domain']}:{entry.get('port')}" == trial.place and entry["reason"]:
            verdicts.add(entry["verdict"])
    logged = "allow" in verdicts and verdicts - {"allow"}
    yield Finding(
        "record", "these attempts are in the log, with reasons", failing_if(not logged, "some are missing")
    )
    yield Finding("record", "the log is whole and unaltered", broken)
