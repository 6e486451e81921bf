import pytest

from host_agent.api.aws import LentProfile
from host_agent.api.settings import Settings
from host_agent.policy.decision import Request
from host_agent.policy.gates import GATES
from host_agent.policy.network import Policy

LENT, OTHER = LentProfile(name="staging"), LentProfile(name="production")


@pytest.mark.parametrize(
    ("lent", "key", "domain", "verdict"),
    [
        ([LENT], LENT.placeholder, "sts.amazonaws.com", "allow"),
        ([LENT], LENT.placeholder, "example.test", "deny"),
        ([LENT], OTHER.placeholder, "sts.amazonaws.com", "deny"),
        ([LENT], None, "sts.amazonaws.com", "deny"),
        ([], LENT.placeholder, "sts.amazonaws.com", "deny"),
    ],
)
def test_only_the_key_of_a_profile_lent_here_reaches_aws_without_a_rule(lent, key, domain, verdict):
    policy = Policy(Settings(aws=lent), {}, GATES)
    assert (
        policy.decide(policy.tagged(Request(domain, 443, "POST", "/"), {"authorization": key}.get)).verdict
        == verdict
    )
    assert policy.decide_connection(domain, 443).verdict == "deny"  # so nothing is dialled unjudged
