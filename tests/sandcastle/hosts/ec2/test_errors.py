import pytest
from botocore import exceptions

from sandcastle.hosts.ec2.errors import AwsError, translating_errors
from tests.lab.aws.fixtures import log_in
from tests.lab.aws.refusals import Refusal


def refusing(action, *refusal, times=1):
    return lambda laptop: laptop.cloud.faults[action].extend([Refusal(*refusal)] * times)


def without(name):
    return lambda laptop: (laptop.home / ".aws" / name).unlink()


def configured(settings):
    return lambda laptop: laptop.configure(tables=f"[aws]\n{settings}")


def no_default_vpc(laptop):
    for subnet in laptop.cloud.backend().describe_subnets():
        subnet.default_for_az = False


def no_way_out(laptop):
    backend = laptop.cloud.backend()
    for table in backend.route_tables.values():
        backend.delete_route(table.id, "0.0.0.0/0")


def sso_with_no_token(laptop):
    without("credentials")(laptop)
    with (laptop.home / ".aws/config").open("a") as config:
        config.write("sso_session = work\nsso_account_id = 123456789012\nsso_role_name = Dev\n")
        config.write("[sso-session work]\nsso_start_url = https://sso.test/start\nsso_region = us-east-1\n")


FREE_PLAN = "The specified instance type is not eligible for Free Tier."
CASES = {
    "no login": (without("credentials"), "aws configure"),
    "expired login": (lambda laptop: log_in(laptop, "LABEXPIRED"), "aws sso login"),
    "SSO logged out": (sso_with_no_token, "aws sso login"),
    "region in words": (configured('region = "Ohio"'), "should look like 'us-east-1'"),
    "no region": (without("config"), "aws configure set region"),
    "no such profile": (configured('profile = "work"'), "Check AWS_PROFILE"),
    "no such type": (configured('instance_type = "m0.vast"'), "Set another `instance_type`"),
    "no default VPC": (no_default_vpc, "aws ec2 create-default-vpc --region us-east-1"),
    "no internet gateway": (no_way_out, "no route to an internet gateway"),
    "quota": (refusing("RunInstances", "VcpuLimitExceeded"), "Service Quotas"),
    "free plan": (refusing("RunInstances", "InvalidParameterCombination", FREE_PLAN), "free plan"),
    "permission": (refusing("RunInstances", "UnauthorizedOperation", "", 403), "may not call RunInstances"),
    "no access to EC2": (
        refusing("DescribeSecurityGroups", "UnauthorizedOperation", "", 403, times=9),
        "sc doctor --iam-policy",
    ),
    "no capacity": (refusing("RunInstances", "InsufficientInstanceCapacity", "", 500, times=6), "No zone of"),
}


@pytest.mark.parametrize(("spoil", "fix"), CASES.values(), ids=CASES)
def test_a_refusal_is_explained_and_leaves_nothing_behind(api_laptop, spoil, fix):
    spoil(api_laptop)
    assert fix in api_laptop.refused("start", "-dy", "--on", "ec2")
    assert not api_laptop.cloud.instances and not api_laptop.cloud.groups()
    assert not api_laptop.records() and not list(api_laptop.home.rglob("machine.json"))


def test_an_instance_that_aws_takes_back_is_explained_and_cleared_up(api_laptop):
    cloud = api_laptop.cloud
    cloud.after["RunInstances"] = lambda: cloud.living()[0].terminate()
    assert "EBS quota" in api_laptop.refused("start", "-dy", "--on", "ec2")
    assert not cloud.groups() and not api_laptop.records()


def client_error(code, status):
    reply = {"Error": {"Code": code, "Message": "{x}"}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return exceptions.ClientError(reply, "RunInstances")


@pytest.mark.parametrize(
    ("error", "words", "final"),
    [
        (client_error("RequestLimitExceeded", 503), "throttling", False),
        (client_error("RequestExpired", 400), "aws sso login --profile work", False),
        (client_error("InternalError", 500), "AWS refused RunInstances", False),
        (client_error("PendingVerification", 400), "Finish its sign-up", True),
        (exceptions.UnauthorizedSSOTokenError(), "aws sso login --profile work", False),
        (exceptions.TokenRetrievalError(provider="sso", error_msg="expired"), "aws sso login", False),
        (exceptions.EndpointConnectionError(endpoint_url="https://ec2.test"), "cannot be reached", False),
    ],
)
def test_only_a_request_that_was_read_counts_as_having_had_no_effect(error, words, final):
    with pytest.raises(AwsError, match=words) as raised, translating_errors("work", "eu-west-1"):
        raise error
    assert raised.value.final == final
