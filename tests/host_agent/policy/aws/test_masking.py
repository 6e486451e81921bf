import base64
import json

import pytest

from host_agent.api.aws import LentProfile
from host_agent.aws.models import services_called
from host_agent.policy.aws import access
from host_agent.policy.aws.masking import MASK, masked_reply
from tests.lab.aws.sdk import judged

SECRET = "hunter2"
PAIRS = [{"name": "DB_PASSWORD", "value": SECRET}]
APPSYNC_KEY = f"arn:aws:appsync:eu-west-1:111111111111:apis/shop/apikeys/da2-{'a' * 26}"
ENCODED_MASK = base64.b64encode(MASK.encode()).decode()


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("lambda", {"Functions": [{"Environment": {"Variables": {"DB_PASSWORD": SECRET}}}]}),
        ("lambda", {"Code": {"Location": SECRET, "RepositoryType": "S3"}}),
        ("ecs", {"taskDefinition": {"containerDefinitions": [{"environment": PAIRS, "cpu": 1.5}]}}),
        ("ecs", {"tasks": [{"overrides": {"containerOverrides": [{"environment": PAIRS}]}}]}),
        ("ecs", {"logConfiguration": {"options": {"splunk-token": SECRET, "awslogs-group": "/ecs/shop"}}}),
        ("batch", {"jobs": [{"eksProperties": {"podProperties": {"containers": [{"env": PAIRS}]}}}]}),
        ("codebuild", {"projects": [{"environment": {"image": "a", "environmentVariables": PAIRS}}]}),
        ("ecs", {"containerOverrides": [{"name": "a", "command": [SECRET]}]}),
        ("ecs", {"containerDefinitions": [{"entryPoint": [SECRET], "healthCheck": {"command": [SECRET]}}]}),
        ("batch", {"containers": [{"image": "a", "command": [SECRET], "args": [SECRET]}]}),
        ("lambda", {"ImageConfig": {"Command": [SECRET], "EntryPoint": [SECRET], "WorkingDirectory": "/"}}),
        ("eks", {"update": {"params": [{"type": "ConfigurationValues", "value": SECRET}]}}),
        ("eks", {"cluster": {"connectorConfig": {"activationId": "a", "activationCode": SECRET}}}),
        ("events", {"Targets": [{"Id": "a", "Input": SECRET}]}),
        ("events", {"Targets": [{"HttpParameters": {"PathParameterValues": [SECRET]}}]}),
        ("cloudformation", {"Stacks": [{"Outputs": [{"OutputKey": "Key", "OutputValue": SECRET}]}]}),
    ],
)
def test_only_the_value_changes_in_json(model, reply):
    sent = json.dumps(reply)
    assert json.loads(masked_reply(model, sent.encode())) == json.loads(sent.replace(SECRET, MASK))


@pytest.mark.parametrize(
    ("model", "reply", "mask"),
    [
        (
            "ec2",
            "<item><launchTemplateData><userData>%s</userData></launchTemplateData></item>",
            ENCODED_MASK,
        ),
        ("autoscaling", "<member><UserData>%s</UserData><ImageId>é</ImageId></member>", ENCODED_MASK),
        ("cloudfront", "<HeaderName>x-key</HeaderName><HeaderValue>%s</HeaderValue><HeaderValue/>", MASK),
        ("elbv2", "<HttpHeaderConfig><Values>\n <member>%s</member>\n</Values></HttpHeaderConfig>", MASK),
        (
            "elbv2",
            "<QueryStringConfig><Values><Key>k</Key><Value>%s</Value></Values></QueryStringConfig>",
            MASK,
        ),
        ("cloudformation", "<Exports><member><Name>a</Name><Value>%s</Value></member></Exports>", MASK),
    ],
)
def test_only_the_value_changes_in_xml(model, reply, mask):
    document = f'<?xml version="1.0" encoding="utf-8"?><Reply xmlns="urn:aws">{reply}</Reply>'
    assert masked_reply(model, (document % SECRET).encode()).decode() == document % mask


def test_identifiers_stay_and_a_masked_document_is_still_json():
    kept = {"A": "arn:aws:sqs:eu-west-1:111111111111:jobs", "B": "vpc-0a1b2c3d", "C": "true", "D": ""}
    hidden = {"E": "sk-0a1b2c3d", "F": "1234", "G": f"arn:aws:s3:::a {SECRET}", "H": '{"key": "a"}'}
    reply = json.dumps({"Environment": {"Variables": kept | hidden}}).encode()
    shown = json.loads(masked_reply("lambda", reply))["Environment"]["Variables"]
    assert shown == kept | dict.fromkeys("EFG", MASK) | {"H": json.dumps({MASK: True})}


@pytest.mark.parametrize("text", [f"<![CDATA[{SECRET}]]>", f"true&amp;{SECRET}", f"{SECRET}<!-- -->true"])
def test_xml_text_in_several_pieces_is_one_value(text):
    reply = "<a><userData>%s</userData></a>"
    assert masked_reply("ec2", (reply % text).encode()).decode() == reply % ENCODED_MASK


@pytest.mark.parametrize(
    ("model", "field", "secret", "harmless"),
    [
        ("sns", "Endpoint", f"https://hooks.test/{SECRET}", "me@shop.test"),
        ("codebuild", "location", f"https://me:{SECRET}@git.test/shop", "https://git.test/shop@main"),
        ("cloudformation", "PhysicalResourceId", APPSYNC_KEY, "shop-files"),
        ("cloudformation", "OutputValue", APPSYNC_KEY, APPSYNC_KEY.partition("/apikeys")[0]),
        ("cloudformation", "PhysicalResourceId", "https://a.test/?X-Amz-Signature=1", "https://a.test/jobs"),
        ("cloudformation", "ResourceStatusReason", f"Over 4KB. String measured: A={SECRET}", "No such role"),
    ],
)
def test_some_fields_are_masked_only_when_they_hold_a_key(model, field, secret, harmless):
    reply = json.dumps([{field: secret}, {field: harmless}])
    assert json.loads(masked_reply(model, reply.encode())) == [{field: MASK}, {field: harmless}]


@pytest.mark.parametrize(
    "body", [b'{"Environment": {"Variables": {"A": "hunter2"', b"<a>hunter2", b"\xa1aAah"]
)
def test_a_reply_that_cannot_be_read_is_not_passed_on(body):
    assert masked_reply("lambda", body) is None


@pytest.mark.parametrize(
    ("name", "allow", "masked"),
    [
        ("GetFunction", [], True),
        ("GetFunction", ["lambda:*"], True),
        ("GetFunction", ["lambda:GetFunction"], False),
        ("UpdateFunctionConfiguration", ["lambda:UpdateFunctionConfiguration"], True),
        ("GetNovelty", [], True),
        ("Invoke", [], False),
    ],
)
def test_only_a_reads_full_name_unmasks_it(name, allow, masked):
    [service] = [each for each in services_called("lambda") if each.model == "lambda"]
    assert access.is_masked(LentProfile(name="staging", allow=allow), service.operation(name)) is masked


def in_base64(text):
    return base64.encodebytes(text.encode()).decode()


def writes_of(value):
    def variable(name):
        return {"FunctionName": "f", "Environment": {"Variables": {name: value}}}

    environment = [{"name": "A", "value": value}]
    return [
        *(("lambda.update_function_configuration", variable(name)) for name in ("A", "TAG", "ZIPFILE")),
        ("ecs.register_task_definition", {"containerDefinitions": [{"environment": environment}]}),
        ("cloudformation.update_stack", {"Parameters": [{"ParameterKey": "A", "ParameterValue": value}]}),
        ("ssm.put_parameter", {"Name": "a", "Value": value}),
        ("autoscaling.create_launch_configuration", {"UserData": in_base64(value)}),  # boto3 encodes it again
        *(
            (
                "ec2.create_launch_template",
                {"LaunchTemplateData": {"UserData": in_base64("#" * size + value)}},
            )
            for size in (0, 1, 50)
        ),
    ]


def test_a_mask_is_never_written_back_but_can_be_reported():
    services = ("lambda", "ecs", "cloudformation", "ssm", "autoscaling", "ec2", "sns")
    profile = LentProfile(name="staging", allow=[f"{service}:*" for service in services])
    for (call, masked), (_, real) in zip(writes_of(MASK), writes_of(SECRET), strict=True):
        decision = judged(profile, call, **masked)
        assert decision.verdict == "deny" and MASK in decision.reason, call
        assert judged(profile, call, **real).verdict == "allow", call
    assert judged(profile, "sns.publish", Message=f"A is {MASK}").verdict == "allow"
