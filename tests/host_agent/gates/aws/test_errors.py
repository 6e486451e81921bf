import pytest
from botocore.parsers import create_parser
from mitmproxy import http

from host_agent.gates.aws.errors import aws_error, dialect_of
from host_agent.policy.decision import Decision
from tests.lab.aws.sdk import sent_by


@pytest.mark.parametrize(
    ("call", "parameters", "protocol"),
    [
        ("s3.list_objects_v2", {"Bucket": "ec2"}, "rest-xml"),
        ("s3control.list_jobs", {"AccountId": "1" * 12}, "rest-xml"),
        ("route53.list_hosted_zones", {}, "rest-xml"),
        ("cloudfront.list_distributions", {}, "rest-xml"),
        ("ses.list_identities", {}, "query"),
        ("sesv2.get_account", {}, "rest-json"),
        ("ec2.describe_vpcs", {}, "ec2"),
        ("route53domains.list_domains", {}, "json"),
        ("cloudwatch.list_metrics", {}, "smithy-rpc-v2-cbor"),
    ],
)
def test_botocore_reads_the_refusal_of_its_own_request(call, parameters, protocol):
    domain, method, target, headers, body = sent_by(call, **parameters)
    if "cbor" in protocol:  # botocore's choice for CloudWatch depends on its version
        headers = {"smithy-protocol": "rpc-v2-cbor"}
    dialect = dialect_of(http.Request.make(method, f"https://{domain}{target}", body, headers))
    reply = aws_error(dialect, "ExpiredToken", Decision("deny", 'of <a> & "é"'))
    raw = {"status_code": reply.status_code, "headers": dict(reply.headers), "body": reply.content}
    error = create_parser(protocol).parse(raw, None)["Error"]
    assert (error["Code"], error["Message"]) == (
        "ExpiredToken",
        'sandcastle refused this request: of <a> & "é".',
    )
