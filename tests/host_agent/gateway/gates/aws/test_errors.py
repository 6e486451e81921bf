import pytest
from botocore.parsers import create_parser

from host_agent.gateway.gates.aws.errors import aws_error
from host_agent.policy.decision import Decision


@pytest.mark.parametrize(
    ("dialect", "protocol"),
    [
        ("s3", "rest-xml"),
        ("xml", "rest-xml"),
        ("xml", "query"),
        ("ec2", "ec2"),
        ("json", "json"),
        ("json", "rest-json"),
        ("cbor", "smithy-rpc-v2-cbor"),
    ],
)
def test_botocore_reads_each_dialect(dialect, protocol):
    reply = aws_error(dialect, "ExpiredToken", Decision("deny", 'of <a> & "é"'))
    raw = {"status_code": reply.status_code, "headers": dict(reply.headers), "body": reply.content}
    error = create_parser(protocol).parse(raw, None)["Error"]
    assert (error["Code"], error["Message"]) == (
        "ExpiredToken",
        'sandcastle refused this request: of <a> & "é".',
    )
