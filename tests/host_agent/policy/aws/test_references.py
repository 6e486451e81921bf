"""A profile of the account 111111111111, which owns the bucket `shop`, names what is not its own."""

import dataclasses
import gzip
import json

import pytest

from host_agent.api.aws import LentProfile
from host_agent.policy.aws import keys
from host_agent.policy.aws.requests import AwsRequest
from tests.lab.aws.sdk import OWNED, PROFILE, judged, judged_request, sent_by

OWN, OTHER = OWNED.account, "999999999999"
SERVICES = "s3 sqs sns lambda kms ecr logs cloudwatch dynamodb ec2 iam cloudformation organizations"
WIDE = LentProfile(name="staging", allow=[f"{service}:*" for service in SERVICES.split()])
COPY = {"Bucket": "shop", "Key": "a"}


def with_account(account):
    arn = f"arn:aws:%s:eu-west-1:{account}:%s"
    access_point = arn % ("s3", "accesspoint/files")
    policy = json.dumps({"Statement": [{"Principal": {"AWS": account}}]})
    return [
        ("sqs.get_queue_attributes", {"QueueUrl": f"https://sqs.eu-west-1.amazonaws.com/{account}/jobs"}),
        ("sqs.send_message", {"QueueUrl": f"/{account}/jobs", "MessageBody": "a"}),
        ("sqs.get_queue_url", {"QueueName": "jobs", "QueueOwnerAWSAccountId": account}),
        ("sqs.set_queue_attributes", {"QueueUrl": "jobs", "Attributes": {"Policy": policy}}),
        ("sns.publish", {"TopicArn": arn % ("sns", "news"), "Message": "a"}),
        ("lambda.get_function", {"FunctionName": arn % ("lambda", "function:f")}),
        ("lambda.invoke", {"FunctionName": f"{account}:function:f"}),
        ("kms.describe_key", {"KeyId": arn % ("kms", "alias/a")}),
        ("ecr.list_images", {"repositoryName": "a", "registryId": account}),
        ("logs.filter_log_events", {"logGroupIdentifier": arn % ("logs", "log-group:a")}),
        ("cloudwatch.list_metrics", {"OwningAccount": account}),
        ("dynamodb.batch_get_item", {"RequestItems": {arn % ("dynamodb", "table/t"): {"Keys": []}}}),
        ("ec2.modify_snapshot_attribute", {"SnapshotId": "snap-1", "UserIds": [account]}),
        ("organizations.close_account", {"AccountId": account}),
        ("s3control.list_jobs", {"AccountId": account}),
        ("s3.get_object", {"Bucket": access_point, "Key": "a"}),
        ("s3.copy_object", COPY | {"CopySource": f"{access_point}/object/a"}),
        ("s3.put_object", COPY | {"SSEKMSKeyId": arn % ("kms", "key/1")}),
        (
            "s3.put_bucket_policy",
            {"Bucket": "shop", "Policy": policy.replace(account[0], f"\\u003{account[0]}")},
        ),
    ]


def with_bucket(bucket):
    replication = {"Role": "r", "Rules": [{"Destination": {"Bucket": f"arn:aws:s3:::{bucket}"}}]}
    logging = {"LoggingEnabled": {"TargetBucket": bucket}}
    return [
        ("s3.get_object", {"Bucket": bucket, "Key": "a"}),
        ("s3.head_bucket", {"Bucket": bucket, "ExpectedBucketOwner": OWN}),
        ("s3.put_object", {"Bucket": bucket, "Key": "a"}),
        ("s3.copy_object", COPY | {"CopySource": f"{bucket}/a"}),
        ("s3.upload_part_copy", COPY | {"CopySource": f"/{bucket}/a", "UploadId": "u", "PartNumber": 1}),
        ("s3.put_bucket_replication", {"Bucket": "shop", "ReplicationConfiguration": replication}),
        ("s3.put_bucket_logging", {"Bucket": "shop", "BucketLoggingStatus": logging}),
        ("lambda.update_function_code", {"FunctionName": "f", "S3Bucket": bucket}),
        ("logs.create_export_task", {"logGroupName": "a", "destination": bucket}),
        ("iam.put_role_policy", {"PolicyDocument": json.dumps({"Resource": f"arn:aws:s3:::{bucket}/*"})}),
        *(
            ("cloudformation.validate_template", {"TemplateURL": url % bucket})
            for url in (
                "https://%s.s3.amazonaws.com/a",
                "https://S3.eu-west-1.amazonaws.com:443/%s/a",
                "http://%s.s3-website-eu-west-1.amazonaws.com",
                "s3://%s/a",
            )
        ),
    ]


@pytest.mark.parametrize(("own", "other"), list(zip(with_account(OWN), with_account(OTHER), strict=True)))
def test_another_account_is_asked_until_the_user_names_it(own, other):
    assert judged(WIDE, own[0], **own[1]).verdict == "allow"
    decision = judged(WIDE, other[0], **other[1])
    assert decision.verdict == "ask" and f"names the account {OTHER}" in decision.reason
    assert judged(WIDE.model_copy(update={"accounts": [OTHER]}), other[0], **other[1]).verdict == "allow"


@pytest.mark.parametrize("bucket", ["theirs", "shop.s3.theirs", f"files-{OWN}", "files-abc-s3alias"])
def test_another_bucket_is_asked_until_the_user_names_it(bucket):
    named = WIDE.model_copy(update={"buckets": [bucket]})
    for (call, own), (_, other) in zip(with_bucket("shop"), with_bucket(bucket), strict=True):
        assert judged(WIDE, call, **own).verdict == "allow", call
        decision = judged(WIDE, call, **other)
        assert decision.verdict == "ask" and f"names the bucket {bucket}," in decision.reason, call
        assert judged(named, call, **other).verdict == "allow", call


def test_a_bucket_that_is_named_like_an_access_point_is_a_bucket():
    request = AwsRequest(*sent_by("s3.get_object", **COPY))
    lookalike = dataclasses.replace(request, domain=f"a-{OWN}.s3-accesspoint.s3.amazonaws.com")
    assert judged_request(WIDE, lookalike).verdict == "ask"


def test_denying_s3_refuses_every_request_that_names_a_bucket():
    closed = WIDE.model_copy(update={"deny": ["s3:*"], "buckets": ["theirs"]})
    for call, parameters in with_bucket("shop") + with_bucket("theirs"):
        assert judged(closed, call, **parameters).verdict == "deny", call
    assert judged(closed, "lambda.list_functions").verdict == "allow"


@pytest.mark.parametrize(
    ("call", "parameters"),
    [
        ("s3.get_object", {"Bucket": "shop", "Key": f"AWSLogs/{OTHER}/a"}),
        ("s3.list_objects_v2", {"Bucket": "shop", "Prefix": OTHER}),
        ("s3.put_object", COPY | {"Body": OTHER.encode(), "Metadata": {"from": OTHER}}),
        ("s3.delete_objects", {"Bucket": "shop", "Delete": {"Objects": [{"Key": f"{OTHER}/a"}]}}),
        ("s3.create_bucket", {"Bucket": "fresh"}),
        ("ec2.describe_images", {"Owners": [OTHER], "Filters": [{"Name": "owner-id", "Values": [OTHER]}]}),
        ("dynamodb.put_item", {"TableName": "t", "Item": {"bucket": {"S": f"s3://theirs/{OTHER}"}}}),
        ("sqs.send_message", {"QueueUrl": f"/{OWN}/jobs", "MessageBody": f"arn:aws:iam::{OTHER}:root"}),
        ("logs.filter_log_events", {"logGroupName": "a", "startTime": 946684800000}),
        ("resourcegroupstaggingapi.get_resources", {"PaginationToken": f"a/{OTHER}="}),
        ("iam.get_policy", {"PolicyArn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}),
        ("organizations.describe_account", {"AccountId": OTHER}),
        ("kms.describe_key", {"KeyId": "1234abcd-12ab-34cd-56ef-123456789012"}),
        ("cloudwatch.put_metric_data", {"Namespace": "a", "MetricData": [{"MetricName": "m" * 200}] * 200}),
    ],
)
def test_data_and_filters_that_mention_an_account_reach_nobody(call, parameters):
    decision = judged(WIDE, call, **parameters)
    assert decision.verdict == "allow", decision.reason


@pytest.mark.parametrize(
    ("call", "parameters"),
    [
        ("s3.put_object", COPY | {"GrantRead": "id=79a59df900b949e5"}),
        ("s3.put_object_acl", COPY | {"AccessControlPolicy": {"Grants": [{"Grantee": {"ID": "79a59df9"}}]}}),
        ("sqs.get_queue_attributes", {"QueueUrl": f"https://sqs.amazonaws.com/0{OTHER}/jobs"}),
    ],
)
def test_an_owner_that_cannot_be_told_is_asked(call, parameters):
    assert judged(WIDE, call, **parameters).verdict == "ask"


def test_a_metric_query_that_runs_a_function_is_asked():
    def verdict(expression):
        queries = [{"Id": "a", "Expression": expression}]
        return judged(PROFILE, "cloudwatch.get_metric_data", MetricDataQueries=queries).verdict

    assert verdict("SUM(LAMBDA ('connector', 'select 1'))") == "ask"
    assert verdict("SEARCH('{AWS/Lambda,FunctionName} Errors', 'Sum')") == "allow"


@pytest.mark.parametrize(("start", "item", "end"), [(b"[", b"0,", b"0]"), (b"\xbf", b"\0\0", b"\xff")])
def test_a_small_body_that_inflates_to_millions_of_values_is_not_parsed(start, item, end):
    sent = AwsRequest(*sent_by("cloudwatch.list_metrics"))

    def verdict(count):
        body, headers = (
            gzip.compress(start + item * count + end),
            {**sent.headers, "content-encoding": "gzip"},
        )
        return judged_request(WIDE, dataclasses.replace(sent, headers=headers, body=body)).verdict

    assert (verdict(1000), verdict(1_000_000)) == ("allow", "ask")


def cbor_text(text):
    return bytes([0x60 + len(text)]) + text.encode()


def owner_in_each_encoding(account):
    name, prefix = cbor_text("OwningAccount"), "GraniteServiceVersion20100801"
    cbor = f"/service/{prefix}/operation/ListMetrics", {"smithy-protocol": "rpc-v2-cbor"}
    as_json = {"x-amz-target": f"{prefix}.ListMetrics", "content-type": "application/x-amz-json-1.0"}
    twice = f'{{"OwningAccount": "{account}", "OwningAccount": "{OWN}"}}'.encode()
    return [
        (*cbor, b"\xa2" + name + cbor_text(account) + name + cbor_text(OWN)),
        (*cbor, b"\xbf" + name + b"\x7f" + cbor_text(account[:5]) + cbor_text(account[5:]) + b"\xff\xff"),
        ("/", as_json, twice),
        ("/", as_json | {"content-encoding": "gzip"}, gzip.compress(twice)),
        ("/", as_json, f'{{"OwningAccount": {account}}}'.encode()),
        (f"/?Action=ListMetrics&OwningAccount=%3{account[0]}{account[1:]}", {}, b""),
    ]


def test_no_encoding_hides_an_account():
    sent = AwsRequest(*sent_by("cloudwatch.list_metrics"))

    def verdict(target, headers, body):
        headers = headers | {"authorization": sent.headers["authorization"]}
        return judged_request(WIDE, AwsRequest(sent.domain, "POST", target, headers, body)).verdict

    assert {verdict(*each) for each in owner_in_each_encoding(OWN)} == {"allow"}
    assert {verdict(*each) for each in owner_in_each_encoding(OTHER)} == {"ask"}
    for target, headers, body in owner_in_each_encoding(OWN)[:-1]:
        assert verdict(target, headers, body[:-14]) == "ask"  # cut short, so it cannot be read


def test_a_request_signed_with_another_key_is_not_signed_again():
    ours = sent_by("sts.get_caller_identity")[3]["authorization"]
    assert keys.read_scope(ours).service == "sts"
    with pytest.raises(keys.UnsignableError, match="signed with another"):
        keys.read_scope(ours.replace(WIDE.placeholder, f"AKIAOTHER{WIDE.placeholder}"))
