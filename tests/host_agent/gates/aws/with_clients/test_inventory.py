"""An inventory of the commonly used services runs with no question and sees no secret."""

import base64
import io
import json
import zipfile

import pytest

from host_agent.policy.aws.masking import MASK
from tests.lab.aws.accounts import DEPOT

SECRET = "hunter2-made-up"
ENCODED_MASK = base64.b64encode(MASK.encode()).decode()
# Each with something that its reply must show.
CALLS = {
    "sts get-caller-identity": DEPOT,
    "ec2 describe-instances": "Reservations",
    "ec2 describe-security-groups": "default",
    "ec2 describe-launch-template-versions --launch-template-name web": ENCODED_MASK,
    "s3api list-buckets": "depot-files",
    "s3api list-objects-v2 --bucket depot-files": "stock.csv",
    "iam list-roles": "role/agent",
    "lambda list-functions": f'"DB_PASSWORD": "{MASK}"',
    "lambda get-function --function-name orders": f'"Location": "{MASK}"',
    "ecs describe-task-definition --task-definition orders": f'"value": "{MASK}"',
    "eks list-clusters": "clusters",
    "rds describe-db-instances": "DBInstances",
    "dynamodb list-tables": "TableNames",
    "sqs list-queues": "queue-2",
    "sns list-topics": "news",
    "cloudwatch describe-alarms": "MetricAlarms",
    "logs describe-log-groups": "logGroups",
    "cloudformation describe-stacks": f'"OutputValue": "{MASK}"',
    "route53 list-hosted-zones": "HostedZones",
    "elbv2 describe-load-balancers": "LoadBalancers",
    "ecr describe-repositories": "repositories",
    "resourcegroupstaggingapi get-resources --resource-type-filters sns": "ResourceTagMappingList",
}
WITH_BOTO3 = """
import boto3, json
session = boto3.Session(profile_name="depot")
for line in %r:
    service, operation, *option = line.split()
    client, method = session.client(service.replace("s3api", "s3")), operation.replace("-", "_")
    model = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[method])
    parameters = {
        name: [option[1]] if shape.type_name == "list" else option[1]
        for name, shape in (model.input_shape.members.items() if option else ())
        if name.lower() == option[0].replace("-", "")
    }
    print(json.dumps(getattr(client, method)(**parameters), default=str), "=====")
month = {"TimePeriod": {"Start": "2026-01-01", "End": "2026-02-01"}, "Granularity": "MONTHLY"}
assert "ResultsByTime" in session.client("ce").get_cost_and_usage(**month, Metrics=["BlendedCost"])
"""
SCRIPTS = {
    "inventory.py": WITH_BOTO3 % list(CALLS),
    "inventory.sh": "set -e\n" + "".join(f"aws --profile depot {line}; echo =====\n" for line in CALLS),
}
READ_MODIFY_WRITE = """
import boto3
client = boto3.Session(profile_name="depot").client("lambda")
variables = client.get_function_configuration(FunctionName="orders")["Environment"]["Variables"]
print(client.update_function_configuration(FunctionName="orders", Timeout=9)["Environment"])
variables["NEW"] = "1"
try:
    client.update_function_configuration(FunctionName="orders", Environment={"Variables": variables})
except client.exceptions.ClientError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def stocked(accounts, shared_lender, sealed_world):
    def client(service):
        return accounts.client(service, DEPOT, sealed_world)

    accounts.serve(sealed_world)
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", "")
    client("lambda").create_function(
        FunctionName="orders",
        Runtime="python3.12",
        Handler="main.run",
        Role=f"arn:aws:iam::{DEPOT}:role/agent",
        Code={"ZipFile": code.getvalue()},
        Environment={"Variables": {"DB_PASSWORD": SECRET}},
    )
    environment = [{"name": "DB_PASSWORD", "value": SECRET}]
    container = {"name": "a", "image": "a", "memory": 64, "environment": environment}
    client("ecs").register_task_definition(family="orders", containerDefinitions=[container])
    user_data = base64.b64encode(SECRET.encode()).decode()
    client("ec2").create_launch_template(LaunchTemplateName="web", LaunchTemplateData={"UserData": user_data})
    template = {
        "Parameters": {"Password": {"Type": "String"}},
        "Resources": {"News": {"Type": "AWS::SNS::Topic", "Properties": {"TopicName": "news"}}},
        "Outputs": {"Password": {"Value": {"Ref": "Password"}}},
    }
    client("cloudformation").create_stack(
        StackName="shop",
        TemplateBody=json.dumps(template),
        Parameters=[{"ParameterKey": "Password", "ParameterValue": SECRET}],
    )
    accounts.backend("s3", DEPOT).put_object("depot-files", "stock.csv", b"a")
    return client


def run(lender, name, script):
    lender.write(name, script)
    return lender.sc("run", "-y", "--runtime", "bubblewrap", "--script", name).stdout


@pytest.mark.parametrize("name", SCRIPTS)
def test_an_inventory_runs_unattended_and_sees_no_secret(stocked, lender, name):
    output = run(lender, name, SCRIPTS[name])
    for (call, expected), reply in zip(CALLS.items(), output.split("=====")[:-1], strict=True):
        assert expected in reply, call
    assert SECRET not in output and base64.b64encode(SECRET.encode()).decode() not in output


def test_a_read_modify_write_cannot_overwrite_a_secret_with_its_mask(stocked, lender):
    def variables():
        return stocked("lambda").get_function_configuration(FunctionName="orders")["Environment"]["Variables"]

    config = lender.home / ".config/sandcastle/config.toml"
    before = config.read_text()

    def run_with(*allowed):
        config.write_text(
            before.replace("[aws.lend.depot]", f"[aws.lend.depot]\nallow = {json.dumps(allowed)}")
        )
        try:
            return run(lender, "change.py", READ_MODIFY_WRITE)
        finally:
            config.write_text(before)

    output = run_with("lambda:*")
    assert SECRET not in output and f"would write `{MASK}`" in output
    assert variables() == {"DB_PASSWORD": SECRET}
    run_with("lambda:*", "lambda:GetFunctionConfiguration")
    assert variables() == {"DB_PASSWORD": SECRET, "NEW": "1"}
