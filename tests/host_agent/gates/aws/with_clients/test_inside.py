import gzip
import hashlib
import json
import os
import textwrap
from pathlib import Path

import botocore
import dateutil
import jmespath
import pytest
import urllib3
from aiohttp import web

from host_agent.api.approvals import Answer, ListQuestions, Questions
from host_agent.api.base import Done
from host_agent.api.sandbox import GetStatus, Status
from tests.lab.aws.accounts import BUCKET, DEPOT, REGION, SHOP
from tests.lab.fence import Fence
from tests.lab.waiting import wait_until

S3 = f"{BUCKET}.s3.{REGION}.amazonaws.com"
STS = f"sts.{REGION}.amazonaws.com"
PRELUDE = """
import boto3, botocore.exceptions
def client(service, profile="shop", **options):
    return boto3.Session(profile_name=profile).client(service, **options)
def error_of(call, **parameters):
    try:
        call(**parameters)
    except botocore.exceptions.ClientError as error:
        print("{Code}: {Message}".format(**error.response["Error"]))
"""
CURL = """
signed() { curl -sS --aws-sigv4 "aws:amz:eu-west-1:$1" --user "$KEY:x" "${@:2}"; }
KEY=$(sed -n '/^.%s.$/{n;s/.* = //p}' "$AWS_SHARED_CREDENTIALS_FILE")
"""
WHO = f"signed sts https://{STS}/ -d 'Action=GetCallerIdentity&Version=2011-06-15'"


@pytest.fixture(scope="module")
def shared_box(shared_lender):
    import boto3
    import s3transfer
    import six

    shared_lender.start("box")
    box = Fence(shared_lender)
    box.add_libraries(boto3, botocore, s3transfer, dateutil, jmespath, urllib3)
    box.run("cat > six.py", Path(six.__file__).read_bytes())
    return box


@pytest.fixture
def box(shared_box, lender):
    shared_box.news()
    yield shared_box
    assert not shared_box.diagnostics()


def boto(box, program):
    return box.python(PRELUDE + textwrap.dedent(program))


def curl(box, script, profile="shop"):
    return box.run(CURL % profile + script)


def calls(box):
    keys = ("verdict", "profile", "account", "service", "operation")
    records = [each for each in box.news() if each["kind"] == "aws" and "gateway's own" not in each["reason"]]
    return [tuple(map(record.get, keys)) for record in records]


def volatile(lender):
    return Path(f"/dev/shm/sandcastle-{os.getuid()}/{lender.records()[0]['id']}")


def test_each_protocol_is_signed_for_its_account_and_logged(box):
    output = boto(
        box,
        """
        print(client("sts").get_caller_identity()["Account"])
        print(len(client("sqs", "depot").list_queues()["QueueUrls"]))
        print(client("ec2", "depot").describe_key_pairs()["KeyPairs"])
        print(client("s3", "login").list_buckets()["Buckets"][0]["Name"])
        print(client("iam", "depot").list_roles()["Roles"][0]["Arn"])
        """,
    )
    assert output.split() == [SHOP, "3", "[]", BUCKET, f"arn:aws:iam::{DEPOT}:role/agent"]
    assert calls(box) == [
        ("allow", "shop", SHOP, "sts", "GetCallerIdentity"),
        ("allow", "depot", DEPOT, "sqs", "ListQueues"),
        ("allow", "depot", DEPOT, "ec2", "DescribeKeyPairs"),
        ("allow", "login", SHOP, "s3", "ListBuckets"),
        ("allow", "depot", DEPOT, "iam", "ListRoles"),
    ]


def test_moto_does_check_signatures(lender):
    key, secret = lender.accounts.keys[SHOP]
    for service, arguments in (
        ("sts", ["-d", "Action=GetCallerIdentity&Version=2011-06-15"]),
        ("s3", ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]),
    ):
        url = f"https://{STS if service == 'sts' else S3}/"
        good, bad = (
            lender.run(
                "curl",
                "-sS",
                "--aws-sigv4",
                f"aws:amz:{REGION}:{service}",
                "-u",
                f"{key}:{each}",
                url,
                *arguments,
            ).stdout
            for each in (secret, "wrong")
        )
        assert "<Error" not in good and "SignatureDoesNotMatch" in bad


def test_no_credential_is_inside_or_on_a_disk_and_the_host_has_no_long_lived_one(box, lender):
    inside = box.run("env; cat /run/sandcastle/aws-*; cat ~/.aws/* || true")
    state = [file for file in (lender.home / ".local/state").rglob("*") if "workspace" not in file.parts]
    on_disk = b"".join(file.read_bytes() for file in state if file.is_file()).decode(errors="replace")
    assert "[profile depot]" in inside and "[default]" not in inside
    assert not [value for value in lender.accounts.real_values() if value in inside + on_disk]
    held = volatile(lender) / "aws.json"
    assert held.stat().st_mode & 0o777 == 0o600
    assert any(value in held.read_text() for value in lender.accounts.real_values())
    assert not any(value in held.read_text() for value in lender.accounts.keys[SHOP])


def test_verify_names_the_lent_profiles(box, lender):
    assert "the AWS profile depot at AWS's endpoints" in lender.sc("verify").stdout


def test_uploads_stream_and_objects_come_back_as_they_are(box, lender):
    packed = gzip.compress(b"hello", mtime=0)
    output = boto(
        box,
        f"""
        import hashlib, io
        s3, data = client("s3"), bytes(range(256)) * 4096 * 34
        s3.upload_fileobj(io.BytesIO(data[:17_000_000]), "{BUCKET}", "in parts")
        s3.put_object(Bucket="{BUCKET}", Key="a b/c+é", Body=data)
        s3.put_object(Bucket="{BUCKET}", Key="page", Body={packed!r}, ContentEncoding="gzip")
        for key in ("in parts", "a b/c+é", "page"):
            print(hashlib.sha256(s3.get_object(Bucket="{BUCKET}", Key=key)["Body"].read()).hexdigest())
        """,
    )
    data = bytes(range(256)) * 4096 * 34  # more than the gateway would hold
    assert output.split() == [hashlib.sha256(each).hexdigest() for each in (data[:17_000_000], data, packed)]
    operations = [call[-1] for call in calls(box)]
    assert operations[:5] == ["CreateMultipartUpload", *["UploadPart"] * 3, "CompleteMultipartUpload"]


def test_a_change_waits_for_the_user(box, lender, world):
    script = CURL % "shop" + (
        f"signed sqs https://sqs.{REGION}.amazonaws.com/ -H 'x-amz-target: AmazonSQS.CreateQueue' "
        """-H 'content-type: application/x-amz-json-1.0' -d '{"QueueName":"new","tags":{"a":"+"}}'"""
    )
    queues = lender.accounts.backend("sqs", SHOP).queues
    for answer, made in (("deny", False), ("approve", True)):
        with box.spawn(script) as command:
            [question] = wait_until(
                lambda: json.loads(lender.sc("approvals", "ls", "--json").stdout), "a question"
            )
            body = '{"QueueName":"new","tags":{"a":"+"}}'
            assert question["request"] == f"sqs:CreateQueue as shop ({SHOP}): {body}"
            assert question["seconds_left"] <= 50  # an SDK hangs up at 60
            assert world.requests == []
            lender.sc("approvals", answer, str(question["id"]))
            output = command.result().stdout.decode()
        assert ("new" in queues, "the user said no" in output) == (made, not made)


def test_an_approval_does_not_outlive_a_deny_that_came_meanwhile(box, lender, world):
    config = lender.home / ".config/sandcastle/config.toml"
    before = config.read_text()
    with box.spawn(CURL % "login" + f"signed s3 -X DELETE https://{S3}/a") as command:
        [question] = wait_until(lambda: box.control.call(ListQuestions(), Questions).questions, "a question")
        config.write_text(before + 'deny = ["s3:Delete*"]')
        try:
            lender.sc("policy", "apply")
        finally:
            config.write_text(before)
        box.control.call(Answer(id=question.id, approve=True), Done)
        assert b"is denied by `s3:Delete*`" in command.result().stdout
    assert world.seen(S3) == []


def test_another_accounts_bucket_or_queue_waits_for_the_user_until_it_is_named(box, lender, world):
    theirs, sqs = f"depot-files.s3.{REGION}.amazonaws.com", f"sqs.{REGION}.amazonaws.com"
    queue = json.dumps({"QueueUrl": f"https://{sqs}/{DEPOT}/queue-0"})
    requests = [
        (theirs, "bucket depot-files", f"signed s3 https://{theirs}/a"),
        (theirs, "bucket depot-files", f"signed s3 -X PUT https://{theirs}/a -d data"),  # in `allow`
        (
            sqs,
            f"account {DEPOT}",
            f"signed sqs https://{sqs}/ -H 'x-amz-target: AmazonSQS.ListQueueTags' "
            f"-H 'content-type: application/x-amz-json-1.0' -d '{queue}'",
        ),
    ]
    for domain, outside, script in requests:
        with box.spawn(CURL % "shop" + script) as command:
            [question] = wait_until(
                lambda: box.control.call(ListQuestions(), Questions).questions, "a question"
            )
            assert f"names the {outside}" in question.reason
            box.control.call(Answer(id=question.id, approve=False), Done)
            assert b"the user said no" in command.result().stdout
        assert world.seen(domain) == [] and domain not in world.queries

    config = lender.home / ".config/sandcastle/config.toml"
    before = config.read_text()
    try:
        named = f'[aws.lend.shop]\naccounts = ["{DEPOT}"]\nbuckets = ["depot-files"]'
        config.write_text(before.replace("[aws.lend.shop]", named))
        lender.sc("policy", "apply")
        for _, _, script in requests:
            assert "sandcastle refused" not in curl(box, script)
    finally:
        config.write_text(before)
        lender.sc("policy", "apply")
    assert (len(world.seen(theirs)), len(world.seen(sqs))) == (2, 1)
    assert not any("x-amz-expected-bucket-owner" in seen.headers for seen in world.seen(theirs))


def test_the_accounts_buckets_are_listed_once_and_again_for_a_new_one(box, lender, world):
    listing, fresh = f"s3.{REGION}.amazonaws.com", f"fresh.s3.{REGION}.amazonaws.com"
    lender.accounts.backend("s3", SHOP).create_bucket("fresh", REGION)
    try:
        output = boto(box, 'for _ in range(3): print(client("s3").list_objects_v2(Bucket="fresh")["Name"])')
    finally:
        lender.accounts.backend("s3", SHOP).delete_bucket("fresh")
    assert output.split() == ["fresh"] * 3 and len(world.seen(listing)) == 1
    assert {seen.headers["x-amz-expected-bucket-owner"] for seen in world.seen(fresh)} == {SHOP}
    [record] = [record for record in box.news() if record.get("operation") == "ListBuckets"]
    assert (record["domain"], record["profile"], record["account"]) == (listing, "shop", SHOP)
    assert "the gateway's own call" in record["reason"]


def test_creating_a_bucket_sends_no_text_for_another_owners_log(box, world):
    fresh = f"fresh.s3.{REGION}.amazonaws.com"

    async def taken(request):
        return web.Response(status=409)

    world.sites[fresh] = taken
    script = f"signed s3 -X PUT 'https://{fresh}/?x-id=CreateBucket' -A smuggled -e https://smuggled.test"
    with box.spawn(CURL % "shop" + script) as command:
        [question] = wait_until(lambda: box.control.call(ListQuestions(), Questions).questions, "a question")
        assert question.reason.startswith("s3:CreateBucket is not a read") and world.seen(fresh) == []
        box.control.call(Answer(id=question.id, approve=True), Done)
        command.result()
    [seen] = world.seen(fresh)
    assert seen.target == "/" and "smuggled" not in str(seen.headers)


def test_a_role_that_cannot_list_its_buckets_is_asked_with_the_fix(box, world):
    async def denied(request):
        return web.Response(status=403)

    unknown = f"unknown.s3.{REGION}.amazonaws.com"
    world.sites[f"s3.{REGION}.amazonaws.com"] = denied
    with box.spawn(CURL % "depot" + f"signed s3 https://{unknown}/a") as command:
        [question] = wait_until(lambda: box.control.call(ListQuestions(), Questions).questions, "a question")
        assert "s3:ListAllMyBuckets" in question.reason and "`buckets`" in question.reason
        assert world.seen(unknown) == []
        box.control.call(Answer(id=question.id, approve=True), Done)
        command.result()
    assert len(world.seen(unknown)) == 1


def test_refusals_reach_the_sdk_as_its_own_errors_and_nothing_is_sent(box, world):
    output = boto(
        box,
        f"""
        error_of(client("sts").get_session_token)
        error_of(client("ec2").get_password_data, InstanceId="i-1")
        error_of(client("secretsmanager").get_secret_value, SecretId="a")
        error_of(client("apigateway").get_api_keys)
        error_of(client("s3").create_session, Bucket="{BUCKET}")
        error_of(client("iam").list_users)
        error_of(client("sts", endpoint_url="https://shop-1.{REGION}.elb.amazonaws.com").get_caller_identity)
        error_of(client("cloudwatch", endpoint_url="http://monitoring.{REGION}.amazonaws.com").list_metrics)
        """,
    ).splitlines()
    reasons = [
        *["can hand out a credential"] * 5,
        "assumes a role",
        "not one of AWS's own",
        "only over https",
    ]
    for line, reason in zip(output, reasons, strict=True):
        assert line.startswith("AccessDenied: sandcastle refused") and reason in line
    assert world.requests == [] and world.queries == []


def test_a_listed_secret_is_given_until_the_profile_is_taken_back(box, lender):
    lender.accounts.backend("secretsmanager", SHOP).create_secret(
        "db",
        secret_string="hunter2",
        secret_binary=None,
        description=None,
        tags=None,
        kms_key_id=None,
        client_request_token=None,
        replica_regions=[],
        force_overwrite=False,
    )
    config = lender.home / ".config/sandcastle/config.toml"
    before = config.read_text()
    read = (
        f'signed secretsmanager https://secretsmanager.{REGION}.amazonaws.com/ -d \'{{"SecretId":"db"}}\' '
        "-H 'x-amz-target: secretsmanager.GetSecretValue' -H 'content-type: application/x-amz-json-1.1'"
    )
    key = curl(box, "echo $KEY", "login").strip()
    try:
        config.write_text(before + 'allow = ["secretsmanager:GetSecretValue"]')
        lender.sc("policy", "apply")
        assert "hunter2" in curl(box, read, "login")
        config.write_text(before.replace("[aws.lend.login]", ""))
        lender.sc("policy", "apply")
        assert "is not on the allowlist" in curl(box, f"KEY={key}; {read}")
        assert "login" not in (volatile(lender) / "aws.json").read_text()
    finally:
        config.write_text(before)
        lender.sc("policy", "apply")
    assert SHOP in curl(box, WHO, "login")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f'curl -sS "https://{S3}/a?X-Amz-Credential=$KEY%2F2026&X-Amz-Signature=0"', "presigned URL"),
        (f'curl -sS "https://{S3}/a?AWSAccessKeyId=$KEY&Signature=0"', "presigned URL"),
        (f'signed s3 "https://{S3}/a?X-Amz-Credential=AKIAOTHER"', "presigned URL"),
        (
            f'curl -sS https://{S3}/a -H "authorization: AWS4-ECDSA-P256-SHA256 Credential=$KEY/2026"',
            "SigV4a",
        ),
        (f'curl -sS https://{S3}/a -H "authorization: AWS $KEY:abc"', "only a Signature Version 4"),
        (
            f"signed s3 -X PUT https://{S3}/a -H 'x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD'",
            "chunks or events",
        ),
        (f'curl -sS "https://{S3}/a?x-id=$KEY"', "only a Signature Version 4"),
        (f'ours=$KEY KEY=AKIAOTHER; signed s3 "https://{S3}/a?x-id=$ours"', "signed with another"),
        (f"signed s3 https://{S3}/a -H 'x-http-method-override: DELETE'", "overrides its method"),
    ],
)
def test_what_cannot_be_signed_again_is_refused_with_the_reason(box, world, script, reason):
    output = curl(box, script)
    assert "<Code>AccessDenied</Code>" in output and reason in output
    assert world.requests == []


def test_another_key_or_none_needs_the_allowlist_and_rules_still_narrow(box, lender, world):
    strangers = f"KEY=AKIAOTHER; signed s3 https://{S3}/a; curl -sS https://{S3}/a"
    assert curl(box, strangers).count("is not on the allowlist") == 2
    assert world.requests == []
    lender.sc("allow", "--only", f"={S3}")
    curl(box, strangers)
    assert ["AKIAOTHER" in seen.headers.get("authorization", "") for seen in world.requests] == [True, False]
    assert not any("x-amz-security-token" in seen.headers for seen in world.requests)
    lender.sc("deny", "--only", f"={S3} GET /private/*")
    refusal = curl(box, f"signed s3 https://{S3}/private/a")
    assert "<Code>AccessDenied</Code>" in refusal and "denied by" in refusal
    assert len(world.requests) == 2


def test_an_error_that_echoes_the_token_is_scrubbed(box, lender, world):
    async def mismatch(request):
        said = "\n".join(f"{name.lower()}:{value}" for name, value in request.headers.items())
        return web.Response(status=403, text=f"{said}|{said.encode().hex(' ')}")

    world.sites[S3] = mismatch
    plain, dump = curl(box, f"signed s3 https://{S3}/a").split("|")
    [seen] = world.seen(S3)
    assert seen.headers["x-amz-security-token"] in lender.accounts.real_values()
    for text in (plain, bytes.fromhex(dump).decode()):
        assert "x-amz-security-token:xxx" in text
        assert not [value for value in lender.accounts.real_values() if value in text]


def test_expiry_names_the_fix_and_a_retry_works_after_logging_in(box, lender, world):
    lender.sc("stop")
    assert not (volatile(lender) / "aws.json").exists()
    lender.login.unlink()
    assert "aws sso login --profile login" in lender.start().stderr
    box = Fence(lender)
    assert SHOP in curl(box, WHO)
    error = curl(box, WHO, "login")
    assert "<Code>ExpiredToken</Code>" in error and "aws sso login --profile login" in error
    assert str(lender.login) not in error  # what the credential process said stays outside

    first = lender.log_in(seconds=20)
    assert SHOP in curl(box, WHO, "login")
    assert world.seen(STS)[-1].headers["x-amz-security-token"] == first["SessionToken"]
    second = lender.log_in()

    def renewed():
        assert SHOP in curl(box, WHO, "login")
        return world.seen(STS)[-1].headers["x-amz-security-token"] == second["SessionToken"]

    wait_until(renewed, "new credentials")


def test_the_next_command_revives_a_killed_daemon(box, lender):
    box = Fence(lender)
    lender.kill_daemon()
    wait_until(lambda: box.control.call(GetStatus(), Status).needs_lender, "the sandbox to notice")
    assert SHOP in curl(box, WHO)
    lender.sc("status")
    assert not box.control.call(GetStatus(), Status).needs_lender
